import * as vscode from "vscode";
import type { Connection } from "./connection";

const MOST = 200;
const MOST_FIXED = 3;
const FIX_TIMEOUT_MS = 1000;

/** Each quick fix that edits this document and no other. */
async function fixesOf(uri: vscode.Uri, range: vscode.Range): Promise<vscode.TextEdit[][]> {
  const command = "vscode.executeCodeActionProvider";
  const asked = vscode.commands
    .executeCommand<vscode.CodeAction[]>(command, uri, range, "quickfix", 10)
    .then(undefined, () => []);
  const late = new Promise<vscode.CodeAction[]>((done) => setTimeout(done, FIX_TIMEOUT_MS, []));
  const actions = await Promise.race([asked, late]);
  return actions.flatMap(({ edit }) => (edit?.size === 1 && edit.has(uri) ? [edit.get(uri)] : []));
}

/** What other extensions find wrong, this document's first, with the fixes on the cursor's line. */
export function diagnosticsFor(client: Connection, { document, selection }: vscode.TextEditor) {
  const { asUri, asRange } = client.code2ProtocolConverter;
  const isHere = (uri: vscode.Uri) => uri.toString() === document.uri.toString();
  const found = vscode.languages
    .getDiagnostics()
    .sort(([one], [other]) => Number(isHere(other)) - Number(isHere(one)))
    .flatMap(([uri, list]) => list.map((diagnostic) => ({ uri, ...diagnostic })))
    .filter(({ severity }) => severity <= vscode.DiagnosticSeverity.Warning)
    .slice(0, MOST);
  const near = found
    .filter(({ uri, range }) => isHere(uri) && range.start.line === selection.active.line)
    .slice(0, MOST_FIXED);
  return Promise.all(
    found.map(async (it) => ({
      uri: asUri(it.uri),
      range: asRange(it.range),
      message: it.message,
      fixes: (near.includes(it) ? await fixesOf(it.uri, it.range) : []).map((fix) =>
        fix.map(({ range, newText }) => ({ range: asRange(range), newText })),
      ),
    })),
  );
}
