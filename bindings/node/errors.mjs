export class ActstoreError extends Error {
  /**
   * @param {string} status a stable name such as "not_found"
   * @param {string} message
   */
  constructor(status, message, retriable = false) {
    super(message);
    this.name = 'ActstoreError';
    this.status = status;
    this.retriable = retriable;
  }
}

export class UnfinishedError extends ActstoreError {
  /** @param {import('./types.js').Result} partial */
  constructor(partial) {
    super('unfinished', 'the search used up its budget, so its answer may lack matches');
    this.partial = partial;
  }
}
