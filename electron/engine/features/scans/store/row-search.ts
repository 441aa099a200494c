import type { DecodeOptions } from '../../../../../shared/decoding.ts';
import type { RawMessage } from '../../../messages/amqp/raw-message.ts';
import { type MessageSearch, compileSearch, getSearchWarnings } from '../../../messages/decoders/index.ts';
import { Column } from './column.ts';
import type { MessageTable } from './message-table.ts';

const NO_MATCH = 0;
const MATCH = 1;
const UNDECODABLE = 2;

/** The result of a search for each row of a table. */
export class RowSearch {
  readonly #search: MessageSearch;
  readonly #results: Column<number>;

  /** Throws a `FilterError` if `text` is an invalid filter. */
  constructor(
    private readonly table: MessageTable,
    text: string,
    decode: DecodeOptions,
  ) {
    this.#search = compileSearch(text, decode);
    this.#results = new Column(Uint8Array, table);
  }

  testRow(id: number, message: RawMessage): void {
    const { undecodableCount } = this.#search;
    if (this.#search(message)) this.#results.set(id, MATCH);
    else this.#results.set(id, this.#search.undecodableCount > undecodableCount ? UNDECODABLE : NO_MATCH);
  }

  isMatch(id: number): boolean {
    return this.#results.get(id) === MATCH;
  }

  /** Counts only the rows below `endId` that are still in the table. */
  getWarnings(endId: number): string[] {
    let undecodableCount = 0;
    if (this.#search.undecodableCount > 0) {
      for (let id = this.table.firstId; id < endId; id++) {
        if (this.#results.get(id) === UNDECODABLE && this.table.has(id)) undecodableCount++;
      }
    }
    return getSearchWarnings(this.#search, undecodableCount);
  }
}
