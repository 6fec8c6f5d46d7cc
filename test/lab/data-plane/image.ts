import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { runCommand } from '../run/command.js';
import { runFolder } from '../run/folder.js';
import { unpacked } from './programs.js';

/** The machines' only image, since they reach no registry. It holds BusyBox, and sleeps unless told otherwise. */
export const IMAGE = 'localhost/busybox:lab';

export const imageArchive = () => runFolder('image.tar');

/** In the format of `docker save`. */
export function buildImage(): void {
  const file = (name: string) => runFolder('image', name);
  fs.cpSync(unpacked('bin/busybox'), file('files/busybox'));
  runCommand('tar', ['--create', '--file', file('layer.tar'), '--directory', file('files'), '.']);
  const digest = createHash('sha256')
    .update(fs.readFileSync(file('layer.tar')))
    .digest('hex');
  const config = {
    os: 'linux',
    architecture: process.arch === 'x64' ? 'amd64' : process.arch,
    config: { Entrypoint: ['/busybox'], Cmd: ['sleep', 'inf'] },
    rootfs: { type: 'layers', diff_ids: [`sha256:${digest}`] },
  };
  const manifest = [{ Config: 'config.json', Layers: ['layer.tar'], RepoTags: [IMAGE] }];
  fs.writeFileSync(file('config.json'), JSON.stringify(config));
  fs.writeFileSync(file('manifest.json'), JSON.stringify(manifest));
  const members = ['manifest.json', 'config.json', 'layer.tar'];
  runCommand('tar', ['--create', '--file', imageArchive(), '--directory', file(''), ...members]);
}
