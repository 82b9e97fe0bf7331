import * as vscode from "vscode";
import type { Command, Range } from "vscode-languageclient/node";
import type { Connection } from "./connection";
import { diagnosticsFor } from "./diagnostics";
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

/** Where a rename goes on, once this document is done. */
interface Elsewhere {
  uri: string;
  line: number;
  command: Command;
}

/** What is known about the version of a document that the last change made. */
interface Change {
  editor: vscode.TextEditor;
  version: number;
  /** Set once the user has paused, until the server is asked. */
  isDue: boolean;
  request?: vscode.CancellationTokenSource;
  edit?: InlineEdit;
  elsewhere?: Elsewhere;
  /** After an accept, until the next edit is known: the Tabs that were pressed meanwhile. */
  earlyTabs?: number;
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
  private ownsTab = false;
  private isApplying = false;
  private timer?: NodeJS.Timeout;
  private readonly view = new EditView();
  private readonly listeners = vscode.Disposable.from(
    vscode.workspace.onDidChangeTextDocument((event) => this.onEdit(event)),
    vscode.window.onDidChangeTextEditorSelection(() => this.refresh()),
    vscode.window.onDidChangeTextEditorVisibleRanges(() => this.refresh()),
    vscode.window.onDidChangeActiveTextEditor((editor) =>
      editor ? this.begin(editor, QUIET_MS) : this.withdraw(),
    ),
    vscode.languages.onDidChangeDiagnostics(() => this.onDiagnostics()),
  );

  constructor(
    private readonly clientFor: (document: vscode.TextDocument) => Connection | undefined,
    private readonly isTabTaken: () => boolean,
  ) {}

  private onEdit({ document, contentChanges }: vscode.TextDocumentChangeEvent): void {
    const editor = vscode.window.activeTextEditor;
    if (contentChanges.length > 0 && editor?.document === document && !this.isApplying) {
      this.begin(editor, QUIET_MS);
    }
  }

  /** Another server is slower than the user's pause, and may only now show what is left. */
  private onDiagnostics(): void {
    const { change } = this;
    if (change?.request && !(change.edit || change.elsewhere) && change.earlyTabs === undefined) {
      this.begin(change.editor, QUIET_MS);
    }
  }

  private begin(editor: vscode.TextEditor, delayMs: number, earlyTabs?: number): void {
    const change = { editor, version: editor.document.version, isDue: false, earlyTabs };
    this.replace(change);
    this.timer = setTimeout(() => {
      change.isDue = true;
      this.refresh();
    }, delayMs);
  }

  withdraw(): void {
    this.replace(undefined);
  }

  private replace(change: Change | undefined): void {
    clearTimeout(this.timer);
    this.change?.request?.cancel();
    this.change = change;
    this.refresh();
  }

  /** Asks, draws or erases, as the editor now needs. */
  refresh(): void {
    const { change } = this;
    const isFollowing = change?.earlyTabs !== undefined;
    const mayShow = change && (isFollowing || this.hasTab(change.editor));
    const client = mayShow && this.clientFor(change.editor.document);
    if (client && change.isDue) {
      void this.ask(client, change);
    }
    const item = client && (change.edit ?? change.elsewhere);
    if (this.drawnIn && (!item || this.drawnIn !== change?.editor)) {
      this.view.erase(this.drawnIn);
    }
    this.drawnIn = item ? change.editor : undefined;
    if (item) {
      if ("range" in item) {
        this.view.draw(change.editor, rangeOf(item), item.text);
      } else {
        this.view.pointTo(change.editor, vscode.Uri.parse(item.uri), item.line);
      }
      if (!change.wasShown) {
        change.wasShown = true;
        void client.sendNotification("textDocument/didShowInlineEdit", { item });
      }
    }
    if (this.ownsTab !== Boolean(item || (client && isFollowing))) {
      this.ownsTab = !this.ownsTab;
      setContext("editShown", this.ownsTab);
    }
  }

  /** Tab indents a selection or a blank line, and ghost text or a menu comes first. */
  private hasTab({ document, selection, selections }: vscode.TextEditor): boolean {
    const isPlainCursor = selections.length === 1 && selection.isEmpty;
    const line = document.lineAt(document.validatePosition(selection.active));
    return isPlainCursor && !line.isEmptyOrWhitespace && !this.isTabTaken();
  }

  private async ask(client: Connection, change: Change): Promise<void> {
    const { document, selection } = change.editor;
    change.isDue = false;
    change.request = new vscode.CancellationTokenSource();
    const { asVersionedTextDocumentIdentifier, asPosition } = client.code2ProtocolConverter;
    const params = {
      textDocument: asVersionedTextDocumentIdentifier(document),
      position: asPosition(selection.active),
      diagnostics: await diagnosticsFor(client, change.editor),
    };
    const method = "textDocument/copilotInlineEdit";
    const reply = await client
      .sendRequest<{ edits: InlineEdit[]; elsewhere?: Elsewhere }>(
        method,
        params,
        change.request.token,
      )
      .catch(() => undefined); // cancelled, or the server ended, which is reported elsewhere
    change.edit = reply?.edits.find((edit) => edit.textDocument.version === change.version);
    change.elsewhere = reply?.elsewhere;
    const { earlyTabs } = change;
    change.earlyTabs = undefined;
    this.refresh();
    // Tabs beyond the last edit are dropped, for they were not meant to indent.
    if (earlyTabs && change === this.change && change.edit) {
      await this.apply(change, change.edit, earlyTabs - 1);
    }
  }

  /** A key can arrive before VS Code hears that the edit is gone. */
  private get shown(): Change | undefined {
    const { change } = this;
    return this.drawnIn && change?.version === change?.editor.document.version ? change : undefined;
  }

  async accept(): Promise<void> {
    const { change, shown } = this;
    if (change?.earlyTabs !== undefined) {
      change.earlyTabs += 1;
    } else if (shown?.edit) {
      await this.apply(shown, shown.edit, 0);
    } else if (shown?.elsewhere) {
      const { uri, line } = shown.elsewhere;
      const selection = new vscode.Range(line, 0, line, 0);
      this.withdraw();
      this.begin(await vscode.window.showTextDocument(vscode.Uri.parse(uri), { selection }), 0);
    } else {
      await vscode.commands.executeCommand("tab");
    }
  }

  private async apply(change: Change, edit: InlineEdit, earlyTabs: number): Promise<void> {
    const { editor } = change;
    const range = rangeOf(edit);
    Object.assign(change, { edit: undefined, earlyTabs });
    this.isApplying = true;
    // VS Code refuses the change if the document has moved on meanwhile.
    const isApplied = await editor.edit((builder) => builder.replace(range, edit.text));
    this.isApplying = false;
    if (!isApplied) {
      return this.begin(editor, QUIET_MS);
    }
    if (!edit.keepCursor) {
      goToEnd(editor, range.start, edit.text);
    }
    void vscode.commands.executeCommand(edit.command.command, ...(edit.command.arguments ?? []));
    this.begin(editor, 0, change.earlyTabs);
  }

  dismiss(): void {
    const command = (this.shown?.edit ?? this.shown?.elsewhere)?.command;
    this.withdraw();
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
