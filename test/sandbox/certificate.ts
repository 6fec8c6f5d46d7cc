const YEAR = 365 * 24 * 60 * 60 * 1000;

interface Certificate {
  cert: string;
  key: string;
}

let cached: Promise<Certificate> | undefined;

/** Self-signed for 127.0.0.1 and localhost, and usable as its own CA by Node and by Go. */
export function loopbackCertificate(): Promise<Certificate> {
  const shared = process.env.OUTRIGGER_TEST_CERTIFICATE;
  return (cached ??= shared ? Promise.resolve(JSON.parse(shared)) : generateCertificate());
}

/** Spares the processes that this one starts from loading the generator, which is slow. */
export async function shareCertificate(): Promise<void> {
  process.env.OUTRIGGER_TEST_CERTIFICATE = JSON.stringify(await generateCertificate());
}

async function generateCertificate(): Promise<Certificate> {
  const { generate } = await import('selfsigned');
  // TLS checks validity against the wall clock, not the injected one.
  const now = Date.now();
  const pems = await generate([{ name: 'commonName', value: 'localhost' }], {
    keyType: 'ec',
    curve: 'P-256',
    algorithm: 'sha256',
    notBeforeDate: new Date(now - YEAR),
    notAfterDate: new Date(now + YEAR),
    extensions: [
      { name: 'basicConstraints', cA: true, critical: true },
      { name: 'keyUsage', digitalSignature: true, keyCertSign: true, critical: true },
      { name: 'extKeyUsage', serverAuth: true, clientAuth: true },
      {
        name: 'subjectAltName',
        altNames: [
          { type: 2, value: 'localhost' },
          { type: 7, ip: '127.0.0.1' },
        ],
      },
    ],
  });
  return { cert: pems.cert, key: pems.private };
}
