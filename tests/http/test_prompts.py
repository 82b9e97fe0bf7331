"""What is recovered from a client's prompt."""

import pytest

from rest_lsp.http.asking import Hole
from rest_lsp.http.guessing import name_for
from rest_lsp.http.markers import hole_in


@pytest.mark.parametrize(
    "template",
    [
        "<|fim_prefix|>{0}<|fim_suffix|>{1}<|fim_middle|>",
        "<fim_prefix>{0}<fim_suffix>{1}<fim_middle>\n",
        "<fim_suffix>{1}<fim_prefix>{0}<fim_middle>",
        "<PRE> {0} <SUF>{1} <MID>",
        "<｜fim▁begin｜>{0}<｜fim▁hole｜>{1}<｜fim▁end｜>",
        "<[fim-suffix]>{1}<[fim-prefix]>{0}<[fim-middle]>",
        "[SUFFIX]{1}[PREFIX]{0}",
    ],
)
@pytest.mark.parametrize(
    ("prefix", "suffix"),
    [
        ("a = f(", ")\n"),
        ("", ""),
        ('m = "@"\nx = ', "\n# see @\n"),
        ('m = "@"\nx = "', '\ny = "@"'),
    ],
)
def test_each_familys_markers_and_text_that_mentions_them(template, prefix, suffix):
    markers = template.format("", "").strip()
    prefix, suffix = prefix.replace("@", markers), suffix.replace("@", markers)
    assert hole_in(template.format(prefix, suffix)) == Hole(prefix, suffix)


def test_other_files_and_the_path():
    prompt = "<|repo_name|>shop\n<|file_sep|>tax.py\nVAT = 1\n<|file_sep|>cart.py\n"
    prompt += "<|fim_prefix|>a<|fim_suffix|>b<|fim_middle|>"
    assert hole_in(prompt) == Hole("a", "b", (("tax.py", "VAT = 1\n"),), "cart.py")


@pytest.mark.parametrize(
    "prompt", ["", "def f(", "x = '<|fim_middle|>", "<PRE>a<MID>", "a[PREFIX]b"]
)
def test_other_prompts_are_plain(prompt):
    assert hole_in(prompt) is None


@pytest.mark.parametrize(
    ("prefix", "name"),
    [
        ("-- language: lua\nx = 1", "untitled.lua"),
        ("// src/cart.tsx\nx = 1", "src/cart.tsx"),
        ("import os\n\ndef f(a):\n    ", "untitled.py"),
        ("import { a } from 'a';\nconst b = ", "untitled.ts"),
        ("package main\n\nfunc f() {\n", "untitled.go"),
        ("Dear reader,", "untitled"),
    ],
)
def test_a_name_for_the_text(prefix, name):
    assert name_for(Hole(prefix, "")) == name
