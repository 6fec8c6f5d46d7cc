// JavaScript, because jest applies neither its ESM transform nor its module mapping to this file.
import { tsImport } from 'tsx/esm/api';

export default async function globalSetup() {
  const { shareCertificate } = await tsImport('../sandbox/certificate.ts', import.meta.url);
  await shareCertificate();
}
