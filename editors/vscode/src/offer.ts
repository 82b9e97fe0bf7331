import * as vscode from "vscode";
import { setContext } from "./settings";

/** The suggestions that VS Code was given, less what has been typed or accepted of them. */
interface Offered {
  document: vscode.TextDocument;
  offset: number;
  texts: string[];
  /** The indentation before the cursor that accepting removes. */
  excess?: vscode.Range;
  /** What the last edit took from the texts, until it is known whether a key or an accept did. */
  taken?: string;
  /** Whether that was the menu's item, which brings its own import. */
  isFromMenu?: boolean;
  isBeingAccepted?: boolean;
}

/**
 * Follows the suggestion on screen through the edits and cursor moves that it causes, since the
 * events for showing and for accepting a part are closed to published extensions.
 *
 * VS Code draws a suggestion that dedents at the old depth, and applies its range only on a whole
 * accept. So the excess indentation is folded away while it shows, and deleted after any accept.
 */
export class Offer implements vscode.Disposable {
  private offered?: Offered;
  private menuItem?: vscode.SelectedCompletionInfo;
  private readonly folded = vscode.window.createTextEditorDecorationType({ letterSpacing: "-1ch" });
  private readonly listeners = vscode.Disposable.from(
    vscode.workspace.onDidChangeTextDocument((event) => this.onEdit(event)),
    vscode.window.onDidChangeTextEditorSelection((event) => this.onCursor(event)),
    vscode.window.onDidChangeActiveTextEditor(() => {
      this.menuItem = undefined;
      this.withdraw();
    }),
  );

  constructor(
    private readonly onPartialAccept: () => void,
    private readonly onShownOrHidden: () => void,
  ) {}

  /** VS Code tells of the menu only by asking with its selected item, and again once it closes. */
  get isMenuOpen(): boolean {
    return this.menuItem !== undefined;
  }

  noteMenu(item: vscode.SelectedCompletionInfo | undefined): void {
    this.menuItem = item;
    this.onShownOrHidden();
  }

  get isShown(): boolean {
    return this.offered !== undefined;
  }

  /** Returns the items that can be drawn as they would be inserted. */
  make(
    document: vscode.TextDocument,
    cursor: vscode.Position,
    items: readonly vscode.InlineCompletionItem[],
  ): vscode.InlineCompletionItem[] {
    const parts = items.flatMap((item) => fromCursor(item, document, cursor) ?? []);
    // Nothing tells which alternative shows, so all must fold the same indentation.
    const excess = parts[0]?.excess;
    const alike = parts.filter((part) => part.excess?.start.character === excess?.start.character);
    const offset = document.offsetAt(cursor);
    // After a partial accept VS Code goes on showing the rest, whatever the new answer is.
    const { offered } = this;
    const rest = offered?.isBeingAccepted && offered.offset === offset ? offered.texts : [];
    const texts = [...rest, ...alike.map((part) => part.text)];
    this.set(texts.length > 0 ? { document, offset, texts, excess } : undefined);
    return alike.map(({ item }) =>
      excess && this.menuItem ? within(this.menuItem, item, excess) : item,
    );
  }

  withdraw(): void {
    this.set(undefined);
  }

  private set(offered: Offered | undefined): void {
    const earlier = this.offered;
    this.offered = offered;
    if (!earlier !== !offered) {
      setContext("offering", offered !== undefined);
      this.onShownOrHidden();
    }
    if (earlier?.excess !== offered?.excess) {
      for (const editor of vscode.window.visibleTextEditors) {
        const shows = editor === vscode.window.activeTextEditor && offered?.excess;
        editor.setDecorations(this.folded, shows ? [shows] : []);
      }
    }
  }

  private onEdit({ document, contentChanges: [change] }: vscode.TextDocumentChangeEvent): void {
    const offered = this.offered;
    if (!change || offered?.document !== document) {
      return;
    }
    const end = change.rangeOffset + change.rangeLength;
    if (change.text === "" && end < offered.offset && change.range.isSingleLine) {
      const offset = offered.offset - change.rangeLength; // the excess was deleted
      this.set({ ...offered, offset, excess: undefined });
      return;
    }
    // An accept may also rewrite the start of the word before the cursor.
    const taken = change.text.slice(offered.offset - change.rangeOffset);
    const texts = offered.texts
      .filter((text) => text.length > taken.length && text.startsWith(taken))
      .map((text) => text.slice(taken.length));
    const follows = change.rangeOffset <= offered.offset && taken !== "" && texts.length > 0;
    const offset = offered.offset + taken.length;
    this.set(
      follows ? { ...offered, offset, texts, taken, isFromMenu: this.isMenuOpen } : undefined,
    );
  }

  private onCursor({ textEditor, kind }: vscode.TextEditorSelectionChangeEvent): void {
    const offered = this.offered;
    if (offered?.document !== textEditor.document) {
      return;
    }
    const { taken, excess } = offered;
    offered.taken = undefined;
    if (offered.document.offsetAt(textEditor.selection.active) !== offered.offset) {
      this.withdraw();
    } else if (taken) {
      offered.isBeingAccepted = kind !== vscode.TextEditorSelectionChangeKind.Keyboard;
      if (offered.isBeingAccepted && excess) {
        void deleteIndentation(textEditor, excess);
      }
      if (offered.isBeingAccepted && taken.trim() && !offered.isFromMenu) {
        this.onPartialAccept();
      }
    }
  }

  dispose(): void {
    this.listeners.dispose();
    this.folded.dispose();
  }
}

/** Beside the menu VS Code shows only an item with the menu's range, so the dedent is left to us. */
function within(
  menu: vscode.SelectedCompletionInfo,
  item: vscode.InlineCompletionItem,
  excess: vscode.Range,
): vscode.InlineCompletionItem {
  const skipped = menu.range.start.character - excess.end.character + excess.start.character;
  return new vscode.InlineCompletionItem(
    String(item.insertText).slice(skipped),
    menu.range,
    item.command,
  );
}

const indentationOf = (text: string) => text.slice(0, text.search(/[^ \t]|$/));

/** Undefined for an item that swaps tabs and spaces, which VS Code cannot draw. */
function fromCursor(
  item: vscode.InlineCompletionItem,
  document: vscode.TextDocument,
  cursor: vscode.Position,
) {
  const start = item.range?.start ?? cursor;
  const typed = document.getText(new vscode.Range(start, cursor));
  const whole = String(item.insertText);
  if (whole.startsWith(typed)) {
    return { item, text: whole.slice(typed.length), excess: undefined };
  }
  const [present, wanted] = [indentationOf(typed), indentationOf(whole)];
  const code = typed.slice(present.length);
  if (!present.startsWith(wanted) || !whole.startsWith(wanted + code)) {
    return undefined;
  }
  const [from, to] = [start.translate(0, wanted.length), start.translate(0, present.length)];
  return {
    item,
    text: whole.slice(wanted.length + code.length),
    excess: new vscode.Range(from, to),
  };
}

async function deleteIndentation(editor: vscode.TextEditor, excess: vscode.Range): Promise<void> {
  const indentation = () => editor.document.lineAt(excess.end).firstNonWhitespaceCharacterIndex;
  const sameUndoStep = { undoStopBefore: false, undoStopAfter: false };
  // An edit is refused when another accept got there first, which also changes the version.
  for (let tried = -1; tried !== editor.document.version; ) {
    tried = editor.document.version;
    if (indentation() === excess.end.character) {
      await editor.edit((edit) => edit.delete(excess), sameUndoStep);
    }
  }
}
