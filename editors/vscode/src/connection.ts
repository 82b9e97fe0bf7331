import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import * as os from "node:os";
import {
  CloseAction,
  ErrorAction,
  LanguageClient,
  type LanguageClientOptions,
} from "vscode-languageclient/node";
import { SECTION } from "./settings";

/**
 * One process of `rest-lsp serve`. The stock client would raise a notification for each failed
 * step, retry a wrong program, and be unable to stop one that has not answered.
 */
export class Connection extends LanguageClient {
  private readonly child: ChildProcess;
  /** Settles with the cause, once the process is gone. */
  readonly ended: Promise<string>;

  constructor(program: string, options: LanguageClientOptions) {
    // A model's name is also tried as a folder, which must never be one in the workspace.
    const child = spawn(program, ["serve"], { cwd: os.homedir(), windowsHide: true });
    super(SECTION, "rest-lsp", async () => child, {
      ...options,
      initializationFailedHandler: () => false,
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue }),
        closed: () => ({ action: CloseAction.DoNotRestart }),
      },
    });
    this.child = child;
    this.ended = once(child, "exit").then(
      ([code, signal]) => signal ?? `exit code ${code}`,
      (error) => error.message,
    );
  }

  override error(message: string, data?: unknown): void {
    this.debug(message, data, false);
  }

  async end(): Promise<void> {
    await this.dispose().catch(() => undefined);
    this.child.kill("SIGKILL");
    this.child.stdin?.destroy(); // for a server that a wrapper script started
  }
}
