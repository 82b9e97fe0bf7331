import * as vscode from "vscode";
import type { Command, Range } from "vscode-languageclient/node";
import type { Connection } from "./connection";
import { EditView } from "./editView";
import { setContext } from "./settings";

const QUIET_MS = 300;

/** One edit of the reply to `textDocument/copilotInlineEdit`. */
interface InlineEdit {
  text: string;
  textDocument: { uri: string; version: number };
  range: Range;
  command: Command;
  keepCursor?: boolean;
}

/** What is known about the version of a document that the last change made. */
interface Change {
  editor: vscode.TextEditor;
  version: number;
  /** Set once the user has paused, until the server is asked. */
  isDue: boolean;
  request?: vscode.CancellationTokenSource;
  edit?: InlineEdit;
  wasShown?: boolean;
}

const rangeOf = ({ range: { start, end } }: InlineEdit) =>
  new vscode.Range(start.line, start.character, end.line, end.character);

function goToEnd(editor: vscode.TextEditor, start: vscode.Position, text: string): void {
  const length = text.replace(/\r?\n$/, "").length;
  const end = editor.document.positionAt(editor.document.offsetAt(start) + length);
  editor.selection = new vscode.Selection(end, end);
  editor.revealRange(editor.selection, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
}

/** After each change, asks for the edit that follows from it, and shows it if ghost text does not. */
export class NextEdit implements vscode.Disposable {
  private change?: Change;
  private drawnIn?: vscode.TextEditor;
  private timer?: NodeJS.Timeout;
  private readonly view = new EditView();
  private readonly listeners = vscode.Disposable.from(
    vscode.workspace.onDidChangeTextDocument((event) => this.onEdit(event)),
    vscode.window.onDidChangeTextEditorSelection(() => this.refresh()),
    vscode.window.onDidChangeTextEditorVisibleRanges(() => this.refresh()),
    vscode.window.onDidChangeActiveTextEditor(() => this.withdraw()),
  );

  constructor(
    private readonly clientFor: (document: vscode.TextDocument) => Connection | undefined,
    private readonly hasGhostText: () => boolean,
  ) {}

  private onEdit({ document, contentChanges }: vscode.TextDocumentChangeEvent): void {
    const editor = vscode.window.activeTextEditor;
    if (contentChanges.length > 0 && editor?.document === document) {
      this.begin(editor, QUIET_MS);
    }
  }

  private begin(editor: vscode.TextEditor, delayMs: number): void {
    this.withdraw();
    const change = { editor, version: editor.document.version, isDue: false };
    this.change = change;
    this.timer = setTimeout(() => {
      change.isDue = true;
      this.refresh();
    }, delayMs);
  }

  withdraw(): void {
    clearTimeout(this.timer);
    this.change?.request?.cancel();
    this.change = undefined;
    this.refresh();
  }

  /** Asks, draws or erases, as the editor now needs. */
  refresh(): void {
    const { change } = this;
    const client = change && this.hasTab(change.editor) && this.clientFor(change.editor.document);
    if (client && change.isDue) {
      void this.ask(client, change);
    }
    if (client && change.edit) {
      this.view.draw(change.editor, rangeOf(change.edit), change.edit.text);
      if (!change.wasShown) {
        change.wasShown = true;
        void client.sendNotification("textDocument/didShowInlineEdit", { item: change.edit });
      }
      this.setDrawn(change.editor);
    } else if (this.drawnIn) {
      this.view.erase(this.drawnIn);
      this.setDrawn(undefined);
    }
  }

  /** Tab indents a selection or a blank line, and ghost text comes first. */
  private hasTab({ document, selection, selections }: vscode.TextEditor): boolean {
    const isPlainCursor = selections.length === 1 && selection.isEmpty;
    const line = document.lineAt(document.validatePosition(selection.active));
    return isPlainCursor && !line.isEmptyOrWhitespace && !this.hasGhostText();
  }

  private setDrawn(editor: vscode.TextEditor | undefined): void {
    if (editor !== this.drawnIn) {
      this.drawnIn = editor;
      setContext("editShown", editor !== undefined);
    }
  }

  private async ask(client: Connection, change: Change): Promise<void> {
    const { document, selection } = change.editor;
    const params = {
      textDocument: client.code2ProtocolConverter.asVersionedTextDocumentIdentifier(document),
      position: client.code2ProtocolConverter.asPosition(selection.active),
    };
    change.isDue = false;
    change.request = new vscode.CancellationTokenSource();
    const method = "textDocument/copilotInlineEdit";
    const reply = await client
      .sendRequest<{ edits: InlineEdit[] }>(method, params, change.request.token)
      .catch(() => undefined); // cancelled, or the server ended, which is reported elsewhere
    change.edit = reply?.edits.find((edit) => edit.textDocument.version === change.version);
    this.refresh();
  }

  /** Takes the edit off the screen. A key can arrive before VS Code hears that it is gone. */
  private take(): (Change & { edit: InlineEdit }) | undefined {
    const { change } = this;
    if (!this.drawnIn || !change?.edit || change.version !== change.editor.document.version) {
      return undefined;
    }
    this.withdraw();
    return { ...change, edit: change.edit };
  }

  async accept(): Promise<void> {
    const taken = this.take();
    if (!taken) {
      return vscode.commands.executeCommand("tab");
    }
    const { editor, edit } = taken;
    const range = rangeOf(edit);
    // VS Code refuses the change if the document has moved on meanwhile.
    if (await editor.edit((builder) => builder.replace(range, edit.text))) {
      if (!edit.keepCursor) {
        goToEnd(editor, range.start, edit.text);
      }
      void vscode.commands.executeCommand(edit.command.command, ...(edit.command.arguments ?? []));
      this.begin(editor, 0);
    }
  }

  dismiss(): void {
    const command = this.take()?.edit.command;
    if (command) {
      void vscode.commands.executeCommand("rest-lsp.editDismissed", ...(command.arguments ?? []));
    }
  }

  dispose(): void {
    this.withdraw();
    this.listeners.dispose();
    this.view.dispose();
  }
}
