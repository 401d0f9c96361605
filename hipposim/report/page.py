"""The report as one HTML file, with its figures inside and no scripts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from html import escape

from hipposim import markup
from hipposim.report.findings import Finding, Section

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: white; max-width: 78rem;
       margin: 0 auto; padding: 1rem 1.5rem 4rem }
h2 { margin-top: 3rem } h3 { margin-bottom: .3rem } p { max-width: 50rem }
section { border-top: 1px solid #ccc; margin-top: 1.5rem }
.beside { display: flex; flex-wrap: wrap; gap: 1rem 2rem; align-items: flex-start }
.beside > ul { flex: 1 1 20rem; list-style: none; padding: 0; margin: 0 }
.beside > figure { flex: 2 1 30rem; margin: 0; min-width: 0 } img { max-height: 30rem }
.beside li { margin-bottom: .9rem } .beside li > div { color: #444 }
.verdict { border-radius: .3rem; padding: 0 .4rem; color: white; background: #666;
           font-size: .85em }
.Holds { background: #0072B2 } .Differs { background: #B84A00 }
pre { white-space: pre-wrap; overflow-wrap: anywhere; background: #f4f4f4; padding: .5rem }
nav li { margin: .15rem 0 } nav ul { margin: .3rem 0 }
"""
_IDEA = (
    "The hippocampus stores an experience at once, and recalls it from a part. Its region CA3 "
    "hears the entorhinal cortex (EC) twice: through the dentate gyrus (DG), whose few active "
    "granule cells have strong 'mossy' synapses, and directly, through many weak ones on distant "
    "dendrites. CA3's recurrent synapses bind the cells of one memory, its assembly. The first "
    "paper proposes that DG sets CA3's state while the direct input biases it with context, and "
    "tries such a bias in an artificial network. The second builds two small binary models of the "
    "same regions. The manual's page docs/science.md leads to the details."
)
_HOW = (
    "Each claim is given in our words, beside what was measured on this computer. Numbers are "
    "means with 95% intervals over seeds. A comparison holds if the interval of the paired "
    "difference lies on the claim's side of zero, differs if it lies on the other, and is "
    "otherwise unclear. That a claim holds in a tuned model shows that it can, not that it does in "
    "a brain."
)


def tally(findings: Sequence[Finding]) -> str:
    counts = Counter(finding.verdict for finding in findings)
    return ", ".join(f"{verdict.lower()}: {count}" for verdict, count in counts.items())


def page(papers: Mapping[str, Sequence[Section]], footer: str) -> str:
    contents = "".join(
        f"<b>{escape(paper)}</b><ul>{''.join(map(_entry, sections))}</ul>"
        for paper, sections in papers.items()
    )
    body = "".join(
        f"<h2>{escape(paper)}</h2>{''.join(map(_section, sections))}"
        for paper, sections in papers.items()
    )
    title = "Two papers on the hippocampus, reproduced"
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta name="generator" content="hipposim">'
        f"<title>{title}</title><style>{_STYLE}</style></head>"
        f"<body><h1>{title}</h1><p>{_IDEA}</p><p>{_HOW}</p>"
        f"<nav>{contents}</nav>{body}"
        f"<footer><p>{escape(footer)}</p></footer></body></html>\n"
    )


def _anchor(section: Section) -> str:
    return "-".join(filter(str.isalnum, section.title.lower().replace("-", " ").split()))


def _entry(section: Section) -> str:
    link = f'<a href="#{_anchor(section)}">{escape(section.title)}</a>'
    return f"<li>{link} ({tally(section.findings)})</li>"


def _section(section: Section) -> str:
    findings = "".join(
        f'<li><span class="verdict {each.verdict}">{each.verdict}</span> '
        f"<b>{escape(each.claim)}</b><div>{escape(each.measured)}</div></li>"
        for each in section.findings
    )
    picture = commands = ""
    if section.figure:
        is_example = any(" run " in line for line in section.commands)
        caption = (
            "<figcaption>One run, whose numbers may differ from the means.</figcaption>"
            * is_example
        )
        image = markup.image(markup.png(section.figure), section.title)
        picture = f"<figure>{image}{caption}</figure>"
        lines = escape("\n".join(section.commands))
        commands = f"<details><summary>Commands</summary><pre>{lines}</pre></details>"
    return (
        f'<section id="{_anchor(section)}"><h3>{escape(section.title)}</h3>'
        f"<p>{escape(section.method)}</p>"
        f'<div class="beside"><ul>{findings}</ul>{picture}</div>{commands}</section>'
    )
