import * as vscode from "vscode";

const color = (id: string) => new vscode.ThemeColor(id);

/** A decoration holds one line, and its spaces collapse. */
const oneLine = (text: string) =>
  text.replace(/\r?\n/g, " ⏎ ").replaceAll("\t", "    ").replaceAll(" ", "\u00a0");

const after = (at: vscode.Position, content: string) => [
  { range: new vscode.Range(at, at), renderOptions: { after: { contentText: oneLine(content) } } },
];

function inWords(old: string, text: string): string {
  if (old && text) {
    return `${old} → ${text}`;
  }
  return old ? `delete ${old}` : `add ${text}`;
}

/** Draws a next edit in place. VS Code's own view for that is closed to published extensions. */
export class EditView implements vscode.Disposable {
  private readonly removed = vscode.window.createTextEditorDecorationType({
    backgroundColor: color("diffEditor.removedTextBackground"),
    textDecoration: "line-through",
  });
  private readonly added = vscode.window.createTextEditorDecorationType({
    after: {
      color: color("editor.foreground"),
      backgroundColor: color("diffEditor.insertedTextBackground"),
    },
  });
  private readonly hint = vscode.window.createTextEditorDecorationType({
    after: { color: color("editorGhostText.foreground"), margin: "0 0 0 3ch" },
  });

  draw(editor: vscode.TextEditor, range: vscode.Range, text: string): void {
    const { document } = editor;
    const endOf = (line: number) => document.lineAt(line).range.end;
    // Whole new lines read better after the line above than before the line below.
    const { line, character } = range.start;
    const followsLine = range.isEmpty && character === 0 && line > 0 && text.endsWith("\n");
    const at = followsLine ? endOf(line - 1) : range.end;
    editor.setDecorations(this.removed, [range]);
    editor.setDecorations(this.added, after(at, followsLine ? `\n${text.trimEnd()}` : text));

    if (editor.visibleRanges.some((visible) => visible.contains(range) && visible.contains(at))) {
      editor.setDecorations(this.hint, after(endOf(at.line), "Tab"));
    } else {
      const hint = `Tab: line ${line + 1}, ${inWords(document.getText(range).trim(), text.trim())}`;
      editor.setDecorations(this.hint, after(endOf(editor.selection.active.line), hint));
    }
  }

  pointTo(editor: vscode.TextEditor, file: vscode.Uri, line: number): void {
    const { end } = editor.document.lineAt(editor.selection.active.line).range;
    const hint = `Tab: go to ${vscode.workspace.asRelativePath(file)}:${line + 1}`;
    editor.setDecorations(this.hint, after(end, hint));
  }

  erase(editor: vscode.TextEditor): void {
    for (const type of [this.removed, this.added, this.hint]) {
      editor.setDecorations(type, []);
    }
  }

  dispose(): void {
    vscode.Disposable.from(this.removed, this.added, this.hint).dispose();
  }
}
