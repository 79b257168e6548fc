"""axe-core's judgement of what a page shows."""

from axe_playwright_python.base import AXE_SCRIPT

_JUDGE = """async () => {
  const brief = document.getAnimations().filter(({effect}) => effect.getTiming().iterations === 1);
  await Promise.allSettled(brief.map(({finished}) => finished));
  const {violations} = await axe.run({resultTypes: ["violations"]});
  return violations
    .filter(({impact}) => ["serious", "critical"].includes(impact))
    .flatMap(({id, nodes}) => nodes.map(({html, failureSummary}) => `${id}: ${html.slice(0, 120)} ${failureSummary}`));
}"""


def serious_findings(page):
    """Lists the serious and critical findings, in the light and the dark scheme."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT)
    findings = []
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        page.evaluate("new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
        findings += [f"{scheme}, {finding}" for finding in page.evaluate(_JUDGE)]
    return findings
