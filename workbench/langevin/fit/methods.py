"""A fit's paragraph for a paper's methods section, written from what was done."""

from typing import Any

from workbench._support.wording import listed


def methods_paragraph(fit: Any) -> str:
    """How a `LangevinFit` was made."""
    if fit.method == "paper":
        return (
            "A Langevin equation was fitted as the mixed regression of Morash and Brillinger "
            f"(their Eq. {9 if fit.momentum else 10}), with random intercepts for "
            "participant, trial and time index."
        )
    movers = fit.model.parameters
    parts = {
        "a mass": movers.mass.any(),
        "a memory in the random force": movers.force_memory.any(),
        "tracker noise": movers.tracker_noise.any(),
    }
    sentence = "A Langevin equation was fitted by its state-space likelihood on the recorded times"
    if any(parts.values()):
        sentence += f", with {listed(part for part in parts if parts[part])}"
    sentences = [f"{sentence}.", fit.set_aside]

    unit = fit.variation.columns[0]  # what counts as independent: "participant" or "trial"
    trials = fit._trials[fit._trials.rows > 0]  # those that have fitted steps
    if len(trials) > 1:
        sentences.append(
            f"Each {unit} had random strengths, dynamics and surface, whose variances were "
            f"estimated by {'REML' if fit.reml else 'maximum likelihood'}. Standard errors were "
            f"the model's or, where larger, the sandwich estimate from the {unit}s' spread, with "
            "Satterthwaite's or Welch's degrees of freedom."
        )
    if len(fit.effects):
        design = fit.formula or fit.by
        sentences.append(
            f"Effects of {design} were tested with the {unit} as the unit, and with Holm's "
            "correction."
        )
    if len(fit.shams):
        sentences.append("Each feature was also judged against placebo copies at other places.")
    if made := [check.name for check in fit.checks if check.grade != "does not apply"]:
        sentences.append(f"The fit was checked on {listed(made)}.")
    return " ".join(filter(None, sentences))
