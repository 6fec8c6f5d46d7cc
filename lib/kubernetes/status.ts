/** The body of the API server's errors. */
export interface Status {
  kind?: string;
  reason?: string;
  message?: string;
  details?: { name?: string; group?: string; causes?: { reason?: string; message?: string }[] };
}
