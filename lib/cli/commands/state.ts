import type { Command } from 'commander';
import type { Action } from '../action.js';

export function addStateCommands(_parent: Command, _action: Action): void {}
