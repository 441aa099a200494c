import type { JobRecord } from '../../../shared/job.ts';

export type StartEvent = 'queued' | 'running';

/** Reduces a job's records to at most one `queued` event and one `running` event. */
export class StartTracker {
  #lastEvent: StartEvent | undefined;

  /** Returns the event that `record` is the first to show, if any. */
  getNewEvent({ state, done, failed, inDoubt }: JobRecord): StartEvent | undefined {
    if (this.#lastEvent === 'running') return undefined;
    if (state === 'queued') return this.#lastEvent ? undefined : (this.#lastEvent = 'queued');
    // Records are throttled, so a short job can end without one in state `running`. A cancelled job never ran.
    const hasRun = state === 'running' || state === 'done' || state === 'partial' || done + failed + inDoubt > 0;
    return hasRun || !this.#lastEvent ? (this.#lastEvent = 'running') : undefined;
  }
}
