/** `FUZZ_RUNS=100` makes every property run 100 times as long, from a new seed, which a failure prints. */
export function runs(count: number) {
  const { FUZZ_RUNS } = process.env;
  return FUZZ_RUNS ? { numRuns: count * Number(FUZZ_RUNS) } : { numRuns: count, seed: 7420 };
}
