import { Radio } from 'lucide-react';
import type { ReactNode } from 'react';
import type { EntityRef } from '../../../../shared/api/entities.ts';
import { Badge } from '../../../ui/index.ts';
import { useListeners } from './store.ts';

export function ListenerCount({ topic }: { topic: EntityRef }): ReactNode {
  const { length } = useListeners(topic);
  return (
    length > 0 && (
      <Badge tone="success" icon={Radio}>
        {length}
      </Badge>
    )
  );
}
