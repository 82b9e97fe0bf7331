import * as vscode from "vscode";
import {
  DidChangeConfigurationNotification,
  type LanguageClientOptions,
  LogMessageNotification,
  MessageType,
  RevealOutputChannelOn,
  ShowMessageNotification,
  type ShowMessageParams,
} from "vscode-languageclient/node";
import { Connection } from "./connection";
import { findExecutable } from "./executable";
import { joinLastUndoStep } from "./imports";
import { NextEdit } from "./nextEdit";
import { Offer } from "./offer";
import { asPlainText, ProblemNotification } from "./problem";
import {
  isEnabled,
  type Manifest,
  SECTION,
  serverPath,
  serverSettings,
  setContext,
} from "./settings";
import { type DocumentStatus, SCHEMES, type Status, type StatusBar } from "./statusBar";

const MAX_CRASHES = 3;
const CRASH_MEMORY_MS = 3 * 60 * 1000;
const ANSWER_TIMEOUT_MS = 30_000;
// The Settings editor saves a text field after each pause of a second.
const TYPING_PAUSE_MS = 2000;
const TYPED_SETTINGS = ["path", "model", "device"];
const INSTALL_HINT =
  "Run 'pipx install .' in a clone of the rest-lsp repository, or give the program's absolute " +
  "path in the rest-lsp.path setting.";

/** Keeps one `rest-lsp serve` running with the user's settings. */
export class Server {
  readonly offer: Offer = new Offer(
    () => void vscode.commands.executeCommand("rest-lsp.accepted"),
    () => this.nextEdit.refresh(),
  );
  readonly nextEdit = new NextEdit(
    (document) => this.clientFor(document),
    () => this.offer.isShown || this.offer.isMenuOpen || this.statusBar.isWorking,
  );
  private readonly problem = new ProblemNotification();
  private connection?: Connection;
  private startedPath?: string;
  private lastChange = Promise.resolve();
  private crashTimes: number[] = [];
  private settingsTimer?: NodeJS.Timeout;

  constructor(
    private readonly manifest: Manifest,
    private readonly statusBar: StatusBar,
    private readonly log: vscode.LogOutputChannel,
  ) {}

  get running(): Connection | undefined {
    return this.connection?.isRunning() ? this.connection : undefined;
  }

  private clientFor(document: vscode.TextDocument): Connection | undefined {
    return SCHEMES.includes(document.uri.scheme) && isEnabled() ? this.running : undefined;
  }

  /** Starts and stops wait their turn, so that two quick restarts leave one server. */
  private inTurn(change: () => Promise<void> | void): Promise<void> {
    this.lastChange = this.lastChange.then(change).catch((error) => this.log.error(String(error)));
    return this.lastChange;
  }

  stop(): Promise<void> {
    clearTimeout(this.settingsTimer);
    return this.inTurn(async () => {
      const connection = this.connection;
      this.connection = undefined;
      this.offer.withdraw();
      this.nextEdit.withdraw();
      this.statusBar.forgetDocuments();
      setContext("running", false);
      await connection?.end();
    });
  }

  restart(): Promise<void> {
    this.crashTimes = [];
    void this.stop();
    return this.inTurn(() => this.start());
  }

  private start(): void {
    this.startedPath = serverPath();
    this.showStatus({ state: "loading" });
    if (!isEnabled()) {
      return;
    }
    const program = findExecutable(this.startedPath);
    if (!program) {
      this.fail(`The program '${this.startedPath}' was not found. ${INSTALL_HINT}`);
      return;
    }
    this.log.info(`Starting ${program} serve`);
    try {
      this.connection = new Connection(program, this.clientOptions());
      void this.attend(this.connection, program);
    } catch (error) {
      this.fail(`'${program}' does not run (${error}). ${INSTALL_HINT}`);
    }
  }

  /** For the life of one process. */
  private async attend(connection: Connection, program: string): Promise<void> {
    const whileCurrent =
      <T>(act: (value: T) => void) =>
      (value: T) =>
        connection === this.connection ? act(value) : undefined;
    connection.onNotification(
      "rest-lsp/status",
      whileCurrent((status: Status) => this.showStatus(status)),
    );
    connection.onNotification(
      "rest-lsp/documentStatus",
      whileCurrent((status: DocumentStatus) => this.statusBar.showDocument(status)),
    );
    connection.onNotification(
      ShowMessageNotification.type,
      whileCurrent((params: ShowMessageParams) => this.showMessage(params)),
    );
    connection.onNotification(LogMessageNotification.type, ({ type, message }) =>
      type === MessageType.Error ? this.log.error(message) : this.log.info(message),
    );
    const silence = setTimeout(
      whileCurrent<void>(() => this.fail(`'${program}' does not answer. ${INSTALL_HINT}`)),
      ANSWER_TIMEOUT_MS,
    );
    let hasAnswered = false;
    connection.start().then(
      whileCurrent(() => {
        hasAnswered = true;
        clearTimeout(silence);
        setContext("running", true);
      }),
      () => undefined, // the end of the process, or its silence, is what gets reported
    );

    const cause = await connection.ended;
    clearTimeout(silence);
    if (connection !== this.connection) {
      return;
    }
    void this.stop();
    if (hasAnswered) {
      this.recover(cause);
    } else {
      this.fail(`'${program}' ended without answering (${cause}). ${INSTALL_HINT}`);
    }
  }

  private recover(cause: string): void {
    this.log.error(`The server ended (${cause}).`);
    const now = Date.now();
    this.crashTimes = [...this.crashTimes.filter((time) => now - time < CRASH_MEMORY_MS), now];
    if (this.crashTimes.length <= MAX_CRASHES) {
      void this.inTurn(() => this.start());
    } else {
      this.fail("The server keeps crashing. See the log, then restart it.");
    }
  }

  private fail(message: string): void {
    this.log.error(message);
    this.showStatus({ state: "error", message });
  }

  private showStatus(status: Status): void {
    if (status.state === "error") {
      void this.problem.show(status.message ?? "");
    } else if (status.state !== this.statusBar.server.state) {
      this.problem.clear();
    }
    this.statusBar.show(status);
  }

  private showMessage({ type, message }: ShowMessageParams): void {
    if (type === MessageType.Error) {
      void this.problem.show(message.replace(/^rest-lsp: /, ""));
    } else if (type === MessageType.Warning) {
      void vscode.window.showWarningMessage(asPlainText(message));
    } else {
      void vscode.window.showInformationMessage(asPlainText(message));
    }
  }

  private clientOptions(): LanguageClientOptions {
    return {
      documentSelector: SCHEMES.map((scheme) => ({ scheme })),
      initializationOptions: () => serverSettings(this.manifest),
      outputChannel: this.log,
      revealOutputChannelOn: RevealOutputChannelOn.Never,
      middleware: {
        workspace: { handleApplyEdit: ({ edit }) => joinLastUndoStep(edit) },
        provideInlineCompletionItems: async (document, cursor, context, token, next) => {
          if (!isEnabled()) {
            return [];
          }
          const version = document.version;
          this.offer.noteMenu(context.selectedCompletionInfo);
          const reply = await this.statusBar.whileWorking(() =>
            next(document, cursor, context, token),
          );
          const isFresh = reply && !token.isCancellationRequested && document.version === version;
          const items = isFresh
            ? this.offer.make(document, cursor, "items" in reply ? reply.items : reply)
            : [];
          this.nextEdit.refresh();
          return items;
        },
      },
    };
  }

  onSettingsChanged(event: vscode.ConfigurationChangeEvent): void {
    const isTyped = TYPED_SETTINGS.some((name) => event.affectsConfiguration(`${SECTION}.${name}`));
    if (isTyped) {
      this.problem.clear(); // it names a value that is gone
    }
    clearTimeout(this.settingsTimer);
    this.settingsTimer = setTimeout(() => this.applySettings(), isTyped ? TYPING_PAUSE_MS : 0);
  }

  applySettings(): void {
    this.nextEdit.withdraw();
    if (!this.running || serverPath() !== this.startedPath) {
      void this.restart();
      return;
    }
    const settings = { [SECTION]: serverSettings(this.manifest) };
    void this.running.sendNotification(DidChangeConfigurationNotification.type, { settings });
  }

  /** Lets the server read the prompt for this place before the first key is typed there. */
  reportCursor({ document, selection }: vscode.TextEditor): void {
    const client = this.clientFor(document);
    if (client) {
      const params = client.code2ProtocolConverter.asTextDocumentPositionParams(
        document,
        selection.active,
      );
      void client.sendNotification("rest-lsp/cursor", params);
    }
  }

  async statistics(): Promise<string> {
    const statistics = await this.running?.sendRequest("rest-lsp/statistics", {});
    const usage = await this.running?.sendRequest<{ text: string }>("rest-lsp/usage", {});
    return `${usage?.text ?? ""}\n${JSON.stringify(statistics ?? {}, null, 2)}`;
  }

  async explanation(document: vscode.TextDocument | undefined): Promise<string> {
    const uri = document && this.clientFor(document)?.code2ProtocolConverter.asUri(document.uri);
    const params = uri ? { textDocument: { uri } } : {};
    const reply = await this.running?.sendRequest<{ text: string }>("rest-lsp/explain", params);
    return reply?.text ?? "The server is not running.";
  }
}
