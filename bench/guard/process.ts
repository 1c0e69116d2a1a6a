import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import type { LibraryName, Setup } from "./libraries.ts";
import type { Steps } from "./worker.ts";

/** A library in a process of its own. */
export class Contender {
  // A peer's clients log every attempt to reconnect.
  readonly #child: ChildProcess = fork(new URL("worker.ts", import.meta.url), { stdio: "pipe" });
  #errors = "";

  static async start(library: LibraryName, setup: Setup): Promise<Contender> {
    const contender = new Contender();
    contender.#child.stderr?.on("data", (text) => {
      contender.#errors = (contender.#errors + text).slice(-2000);
    });
    await contender.run("open", library, setup);
    return contender;
  }

  run<Step extends keyof Steps>(
    step: Step,
    ...args: Parameters<Steps[Step]>
  ): Promise<Awaited<ReturnType<Steps[Step]>>> {
    return new Promise((resolve, reject) => {
      const fail = (): void => reject(new Error(`The process ended during ${step}:\n${this.#errors}`));
      this.#child.once("close", fail).once("message", ({ result }: { result: never }) => {
        this.#child.off("close", fail);
        resolve(result);
      });
      this.#child.send([step, args]);
    });
  }

  async stop(): Promise<void> {
    if (this.#child.kill()) await once(this.#child, "exit");
  }
}
