// Loaded into the daemon with --import, so that the product needs no hook for this. SIGUSR2 kills one of its threads.
import { isMainThread } from "node:worker_threads";

if (isMainThread) {
  const workers = new Set();
  process.on("worker", (worker) => {
    workers.add(worker);
    worker.once("exit", () => workers.delete(worker));
  });
  process.on("SIGUSR2", () => void [...workers][Math.floor(Math.random() * workers.size)]?.terminate());
}
