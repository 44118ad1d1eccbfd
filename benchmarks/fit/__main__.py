"""Fit the estimator's parameters: `python -m benchmarks.fit DATA_DIRECTORY fitted.json`. Linux only.

Under the key "", the file holds the fit to all sites, to be copied into positioning/parameters.py. Under each
site's name it holds the fit without that site, which `benchmarks.accuracy --fitted` evaluates it with.
"""

from pathlib import Path
from typing import Annotated

import typer
from threadpoolctl import threadpool_limits

from benchmarks.cases import build_cases, list_dataset_names
from benchmarks.fit.coverage import fit_coverage
from benchmarks.fit.parameters import ALL_SITES, save_parameters
from benchmarks.fit.positions import fit_positions
from benchmarks.fit.tracker import fit_tracker_parameters
from benchmarks.fit.uncertainty import draw_samples, fit_uncertainty_parameters
from benchmarks.outcomes import evaluate_cases
from radiomap.positioning.parameters import DEFAULT_PARAMETERS


def main(
    data_directory: Path,
    output: Path,
    rounds: Annotated[int, typer.Option(help="Gauss-Newton steps for positions, in each of the fits.")] = 3,
    walking_rounds: Annotated[int, typer.Option(help="Gauss-Newton steps for the tracking filter.")] = 3,
) -> None:
    threadpool_limits(1)
    cases = [
        case for name in list_dataset_names(data_directory) for case in build_cases(data_directory, name)
    ]
    position_fits = fit_positions(cases, rounds)
    sites, all_sites_fit = [ALL_SITES, *dict.fromkeys(case.site for case in cases)], position_fits[ALL_SITES]
    unmixed_cases = [case for case in cases if not case.kind.startswith("rooms")]
    samples = draw_samples(
        evaluate_cases(unmixed_cases, lambda _: all_sites_fit), DEFAULT_PARAMETERS.uncertainty
    )
    uncertainties = [fit_uncertainty_parameters(samples, site) for site in sites]
    coverages = fit_coverage(cases, all_sites_fit._replace(uncertainty=uncertainties[0]), sites)
    fitted = {
        site: position_fits.get(site, all_sites_fit)._replace(uncertainty=uncertainty, coverage=coverage)
        for site, uncertainty, coverage in zip(sites, uncertainties, coverages, strict=True)
    }
    fitted[ALL_SITES] = fit_tracker_parameters(data_directory, fitted[ALL_SITES], walking_rounds)
    save_parameters(output, fitted)


if __name__ == "__main__":
    typer.run(main)
