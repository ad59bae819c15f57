import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { MAX_STACK_SIZE, type QuickJSOptions } from "quickjs-wasi";

const PAGE_BYTES = 65_536;
const MEMORY_SECTION = 5;
/** The engine's own stack, constants and allocator gaps, which are not charged to the guest. */
const ENGINE_BYTES = 4 * 2 ** 20;
const EXTENSIONS = ["encoding", "headers", "crypto", "structured-clone"];
const WASI_BAD_DESCRIPTOR = 8;

/** Compiles QuickJS and its extensions, and gives the options that every instance shares. */
export async function compileEngine(memoryBytes: number): Promise<QuickJSOptions> {
  const read = (file: string) => readFile(createRequire(import.meta.url).resolve(`quickjs-wasi/${file}`));
  const pages = Math.min(Math.ceil((memoryBytes + ENGINE_BYTES) / PAGE_BYTES), 2 ** 15);
  return {
    wasm: await compile(withMemoryCap(await read("quickjs.wasm"), pages)),
    extensions: await Promise.all(
      EXTENSIONS.map(async (name) => ({ name, wasm: await compile(await read(`${name}.so`)) })),
    ),
    memoryLimit: memoryBytes,
    maxStackSize: MAX_STACK_SIZE,
    timezoneOffset: 0,
    wasi: () => ({ fd_write: () => WASI_BAD_DESCRIPTOR }),
  };
}

/** Node's types leave WebAssembly out. */
declare const WebAssembly: { compile(bytes: Uint8Array): Promise<QuickJSOptions["wasm"]> };

const compile = (bytes: Uint8Array) => WebAssembly.compile(bytes);

/**
 * Extensions allocate behind the back of QuickJS's own limit. A maximum written into the module's memory section is
 * enforced by WebAssembly itself, whoever allocates.
 */
function withMemoryCap(wasm: Uint8Array, pages: number): Uint8Array {
  for (let start = 8; start < wasm.length; ) {
    const size = readVarint(wasm, start + 1);
    const end = size.end + size.value;
    if (wasm[start] === MEMORY_SECTION) {
      const initialPages = readVarint(wasm, size.end + 2).value;
      const oneBoundedMemory = [1, 1, ...varint(initialPages), ...varint(pages)];
      const section = Uint8Array.of(MEMORY_SECTION, oneBoundedMemory.length, ...oneBoundedMemory);
      return Buffer.concat([wasm.subarray(0, start), section, wasm.subarray(end)]);
    }
    start = end;
  }
  throw new Error("The QuickJS module declares no memory.");
}

function readVarint(bytes: Uint8Array, start: number): { value: number; end: number } {
  const byte = bytes[start] ?? 0;
  if (byte < 128) return { value: byte, end: start + 1 };
  const rest = readVarint(bytes, start + 1);
  return { value: byte - 128 + rest.value * 128, end: rest.end };
}

function varint(value: number): number[] {
  return value < 128 ? [value] : [(value % 128) + 128, ...varint(value >> 7)];
}
