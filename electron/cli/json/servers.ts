import type { Sandbox } from '../../sandbox/sandbox.ts';
import { type JsonRecord, createRecord } from './record.ts';

export function toSandboxJson(sandbox: Sandbox): JsonRecord {
  const { checkpoints } = sandbox;
  return createRecord({
    serviceBus: sandbox.serviceBus,
    eventHubs: sandbox.eventHubs,
    relay: sandbox.relay,
    checkpoints: checkpoints && createRecord({ hub: checkpoints.hub, url: checkpoints.url }),
  });
}

export function toPageServerJson(server: { url: string; port: number }): JsonRecord {
  return createRecord({ url: server.url, port: server.port });
}
