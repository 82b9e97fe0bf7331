import * as vscode from "vscode";
import { onCursorJump } from "./cursorJumps";
import { followInterpreter } from "./interpreter";
import { Server } from "./server";
import * as settings from "./settings";
import { StatusBar } from "./statusBar";
import { languageSwitch, mainSwitch } from "./switches";

const STATISTICS = vscode.Uri.parse("rest-lsp:statistics.txt");
const EXPLANATION = vscode.Uri.parse("rest-lsp:explanation.txt");

let server: Server | undefined;

async function showMenu(statusBar: StatusBar, isRunning: boolean): Promise<void> {
  const forLanguage = languageSwitch(statusBar);
  const turn = (isOn: boolean) => `Turn suggestions ${isOn ? "off" : "on"}`;
  const entries = [
    { command: "toggle", label: turn(mainSwitch(statusBar).isOn) },
    forLanguage && {
      command: "toggleLanguage",
      label: `${turn(forLanguage.isOn)} for ${forLanguage.language}`,
    },
    isRunning && { command: "explain", label: "Explain the last suggestion" },
    isRunning && { command: "reindex", label: "Re-index the workspace" },
    { command: "restart", label: "Restart the server" },
    { command: "showLog", label: "Show the log" },
    isRunning && { command: "showStatistics", label: "Show statistics" },
  ].filter((entry) => typeof entry === "object");
  const choice = await vscode.window.showQuickPick(entries, { title: "rest-lsp" });
  if (choice) {
    await vscode.commands.executeCommand(`rest-lsp.${choice.command}`);
  }
}

export function activate(context: vscode.ExtensionContext): void {
  const statusBar = new StatusBar();
  const log = vscode.window.createOutputChannel("rest-lsp", { log: true });
  const reportChanged = new vscode.EventEmitter<vscode.Uri>();
  const own = new Server(context.extension.packageJSON, statusBar, log);
  server = own;

  let explained: vscode.TextDocument | undefined;

  function showReport(uri: vscode.Uri) {
    explained = vscode.window.activeTextEditor?.document;
    reportChanged.fire(uri);
    return vscode.window.showTextDocument(uri);
  }

  // The language client registers the commands that the server runs, such as rest-lsp.reindex.
  const commands = {
    menu: () => showMenu(statusBar, own.running !== undefined),
    toggle: () => mainSwitch(statusBar).flip(),
    toggleLanguage: () => languageSwitch(statusBar)?.flip(),
    openSetting: () => settings.open(own.running ? "*" : "path"),
    // Bound to Escape, since VS Code does not tell of a dismissal.
    dismiss: () => {
      own.offer.withdraw();
      return vscode.commands.executeCommand("editor.action.inlineSuggest.hide");
    },
    acceptEdit: () => own.nextEdit.accept(),
    dismissEdit: () => own.nextEdit.dismiss(),
    restart: () => own.restart(),
    showLog: () => log.show(),
    showStatistics: () => showReport(STATISTICS),
    explain: () => showReport(EXPLANATION),
  };

  context.subscriptions.push(
    statusBar,
    own.offer,
    own.nextEdit,
    log,
    reportChanged,
    ...Object.entries(commands).map(([name, run]) =>
      vscode.commands.registerCommand(`rest-lsp.${name}`, run),
    ),
    vscode.workspace.registerTextDocumentContentProvider(STATISTICS.scheme, {
      onDidChange: reportChanged.event,
      provideTextDocumentContent: ({ path }) =>
        path === STATISTICS.path ? own.statistics() : own.explanation(explained),
    }),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (event.affectsConfiguration(settings.SECTION)) {
        statusBar.render();
        own.onSettingsChanged(event);
      }
    }),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => statusBar.forgetDocuments(uri)),
    vscode.window.onDidChangeActiveTextEditor(() => statusBar.render()),
    followInterpreter(() => own.applySettings()),
    onCursorJump((editor) => own.reportCursor(editor)),
  );
  void own.restart();
}

export function deactivate(): Promise<void> | undefined {
  return server?.stop();
}
