import type { Notice } from '../../../model/notices.js';

/** What one read says of one instance. With an error, that is not all. */
export interface Found {
  instance: string;
  notice?: Notice;
  error?: unknown;
}
