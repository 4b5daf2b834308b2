"""The peak memory of PSIS-LOO on 500 x 400 responses with 4,000 draws.

Run ``python -m benchmarks.measurement.loo`` on Linux or macOS.
"""

import resource
import sys
import time

import click

import irt_models
from diagnostics import pointwise_loo


@click.command()
@click.option("--quick", is_flag=True, help="Run in miniature, as a check.")
def main(quick: bool) -> None:
    """Fit simulated 2PNO data, run LOO, and print the process's peak memory."""
    n, m, draws = (20, 10, 100) if quick else (500, 400, 1000)
    responses = irt_models.simulate("2pno", n, m, seed=0).responses
    result = irt_models.fit(responses, draws=draws, seed=0, n_jobs=1, progress=False)
    start = time.process_time()
    cells = pointwise_loo(result)
    seconds = time.process_time() - start
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    click.echo(
        f"{len(cells):,} cells and {4 * draws:,} draws (convergence "
        f"{result.attrs['convergence']}): the log-likelihood would take "
        f"{8 * len(cells) * 4 * draws / 1e9:.1f} GB. The process, fit included, peaked "
        f"at {peak / 1e9:.2f} GB. LOO took {seconds:.0f} CPU seconds and found "
        f"{cells['unreliable'].sum()} unreliable cells."
    )


if __name__ == "__main__":
    main()
