"""In each language: what a file defines, and that the receiver and the callee are looked up."""

from dataclasses import dataclass

import pytest

from rest_lsp.context.source import Source
from rest_lsp.languages import language_for


@dataclass
class Sample:
    path: str
    library: str  # has a Ledger that can `settle`, an Oven that can `bake`, and an `audit`
    defines: str
    user: str  # `{}` is the statement being written
    receiver: str
    call: str = "audit("


SAMPLES = [
    Sample(
        "books.py",
        '''LIMIT = 3
class Oven:
    def bake(self, heat): ...
class Ledger(Base):
    """def hidden(): ..."""
    def __init__(self):
        self.rows = []
    def settle(
        self,
        amount: int,
    ) -> None:
        local = 1
def audit(year, strict=False): ...
''',
        "LIMIT Oven Oven.bake Ledger Ledger.rows Ledger.settle audit",
        "from books import Ledger, Oven, audit\ndef run(main: Ledger, side: Oven):\n    {}",
        "main.",
    ),
    Sample(
        "books.ts",
        """export const LIMIT = 3;
export interface Oven {
  bake(heat: number): void;
}
/* function hidden() {} */
export class Ledger<
  T,
> extends Base {
  private rows: T[] = [];
  async settle(amount: number): Promise<void> {
    const local = 1;
  }
}
export function audit(year: number, strict = false) {}
describe("x", () => {
  const inner = 1;
});
""",
        "LIMIT Oven Oven.bake Ledger Ledger.rows Ledger.settle audit",
        "import { Ledger, Oven, audit } from './books';\n"
        "function run(main: Ledger, side: Oven) {\n  {}",
        "main?.",
    ),
    Sample(
        "books.js",
        """class Oven {
  bake(heat) {}
}
class Ledger {
  constructor() {
    this.rows = [];
  }
  settle(amount) {}
}
const audit = (year, strict) => {};
""",
        "Oven Oven.bake Ledger Ledger.rows Ledger.settle audit",
        "const { Ledger, Oven, audit } = require('./books');\n"
        "const main = new Ledger();\nconst side = new Oven();\n{}",
        "main.",
    ),
    Sample(
        "books.go",
        """package books
const (
\tLimit = 3
)
type Oven struct{}
func (o Oven) bake(heat int) {}
type Ledger struct {
\trows []int
}
func (l *Ledger) settle(amount int) error {
\tlocal := 1
}
func audit(year int, strict bool) {}
""",
        "Limit Oven Oven.bake Ledger Ledger.rows Ledger.settle audit",
        "package books\nfunc run(main *Ledger, side Oven) {\n\t{}",
        "main.",
    ),
    Sample(
        "books.rs",
        """pub const LIMIT: u32 = 3;
pub trait Oven {
    fn bake(&self, heat: u32);
}
pub struct Ledger<'a> {
    pub rows: &'a [u32],
}
impl<'a> Ledger<'a> {
    pub(crate) fn settle(&mut self, amount: u32) {
        let local = 1;
    }
}
pub fn audit(year: u32, strict: bool) {}
""",
        "LIMIT Oven Oven.bake Ledger Ledger.rows Ledger.settle audit",
        "use crate::books::{audit, Ledger, Oven};\n"
        "fn run(side: &dyn Oven) {\n    let mut main = Ledger::new();\n    {}",
        "main.",
    ),
    Sample(
        "Ledger.java",
        """package books;
interface Oven {
    void bake(int heat);
}
public final class Ledger extends Base {
    private final List<Row> rows = new ArrayList<>();
    public Ledger() {}
    @Override
    public Map<String, Row> settle(int amount) throws IOException {
        int local = count(1);
    }
    static void audit(int year, boolean strict) {}
}
""",
        "Oven Oven.bake Ledger Ledger.rows Ledger.settle Ledger.audit",
        "package books;\nclass Main {\n    void run(Ledger main, Oven side) {\n        {}",
        "main.",
        "Ledger.audit(",
    ),
    Sample(
        "books.hpp",
        """#define LIMIT 3
namespace books {
class Elsewhere;
struct Oven {
  void bake(int heat);
};
class BOOKS_EXPORT Ledger : public Base
{
public:
  std::vector<int> rows;
  bool settle(int amount) const;
};
void Ledger::close()
{
  int local = count(1);
}
void audit(int year, bool strict);
}
""",
        "LIMIT Oven Oven.bake Ledger Ledger.rows Ledger.settle Ledger.close audit",
        '#include "books.hpp"\nvoid run(Ledger *main, Oven &side) {\n  {}',
        "main->",
    ),
    Sample(
        "books.c",
        """struct Oven {
    int bake;
};
typedef struct {
    int settle; /* amount */
} Ledger;
struct Oven *audit(int year, int strict)
{
    int local = 1;
}
""",
        "Oven Oven.bake Ledger.settle Ledger audit",
        "void run(Ledger *main, struct Oven *side) {\n    {}",
        "main->",
    ),
]
each_language = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.path)


def written(project, sample, statement, **options):
    path = "main." + sample.path.partition(".")[2]
    marked = sample.user.replace("{}", statement + "‸")
    return project({sample.path: sample.library}).text(path, marked, **options)


@each_language
def test_definitions(sample):
    found = Source(sample.path, sample.library, language_for(sample.path)).definitions
    assert [f"{d.owner}.{d.name}".lstrip(".") for d in found] == sample.defines.split()


@each_language
def test_members_of_the_receiver_rank_above_those_of_another_type(project, sample):
    def listed(statement):
        return written(project, sample, statement, budget_tokens=45).split("\n")[0].split()

    on_ledger, on_oven = listed(sample.receiver), listed(sample.receiver.replace("main", "side"))
    assert "settle" in on_ledger[-3:]
    assert on_ledger[-1] != "bake"
    assert on_oven[-1] == "bake"


@each_language
def test_the_signature_of_the_callee_is_shown(project, sample):
    assert "strict" in written(project, sample, sample.call, budget_tokens=300)


def test_inherited_members_are_offered_after_self(project):
    repository = project({"base.py": "class Base:\n    def flush_rows(self): ...\n"})
    marked = "class Child(Base):\n    def run(self):\n        self.‸"
    assert "flush_rows" in repository.text("child.py", marked)


def test_names_of_a_go_package_are_offered_after_its_name(project):
    repository = project({"store/a.go": "package store\nfunc OpenVault() {}\n"})
    marked = 'package main\nimport (\n\t"x/store"\n)\nfunc main() {\n\tstore.‸'
    assert "OpenVault" in repository.text("main.go", marked)


def test_an_unknown_language_falls_back_on_words(project):
    repository = project(
        {
            "a.zork": "WHEN furnace overheats DO\n  vent_steam quickly\nDONE\n",
            "b.zork": "WHEN garden dries DO\n  water_plants\nDONE\n",
        }
    )
    assert "vent_steam" in repository.select("c.zork", "WHEN furnace overheats DO\n  ‸")[-1].text


def test_names_of_another_language_are_not_offered(project):
    repository = project({"a.go": "func fetch_rows() {}\n", "a.py": "def fetch_page(): ...\n"})
    text = repository.text("main.py", "fetch_‸")
    assert "fetch_page" in text
    assert "fetch_rows" not in text


def test_the_likeliest_name_is_shown_as_a_typescript_import(project):
    repository = project({"src/util/pipe.ts": "export function pipeAll() {}\n"})
    last = repository.select("src/ops/map.ts", "const x = pipe‸")[-1]
    assert last == ("src/ops/map.ts", "import { pipeAll } from '../util/pipe';\n")
