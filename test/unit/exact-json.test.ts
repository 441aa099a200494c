import { expect, test } from 'vitest';
import { parseJson } from '../../electron/engine/messages/decoders/structure.ts';
import { parseExactJson, stringifyExactJson } from '../../shared/exact-json.ts';

test.each([
  '[9223372036854775807,1.10,-0,1e400,0.1000000000000000055511]',
  '{"__proto__":{"ü😀":1.0},"rawJSON":"1"}',
  '18446744073709551616',
])('%s is serialized as it was parsed', (text) => expect(stringifyExactJson(parseExactJson(text))).toBe(text));

test('a bigint is serialized as a number', () => {
  expect(stringifyExactJson({ id: [2n ** 64n] }, 1)).toBe('{\n "id": [\n  18446744073709551616\n ]\n}');
});

test('a duplicate key is rejected only if its values differ', () => {
  expect(() => parseExactJson('[{"a":1,"\\u0061":2}]')).toThrow("Duplicate key 'a' encountered at position 9");
  expect(stringifyExactJson(parseExactJson('{"a":1,"a":1,"b":{"a":2}}'))).toBe('{"a":1,"b":{"a":2}}');
});

test('in a message body the last duplicate key wins, with all its digits', () => {
  const body = '{"a":9007199254740992,"b":{"c":1},"a":9007199254740993,"b":{"c":9007199254740995}}';
  expect(parseJson(body)).toEqual({ a: 9007199254740993n, b: { c: 9007199254740995n } });
});
