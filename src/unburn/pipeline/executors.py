"""Running the jobs of a batch in local processes or on a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Generator
from concurrent.futures import CancelledError, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import NoReturn

from unburn.concurrency import get_cpu_count
from unburn.errors import MissingPartError, UnburnError, UsageError
from unburn.pipeline.batch import create_failure_result, run_or_skip_job
from unburn.pipeline.output_plan import OutputPlan
from unburn.results import ProgressCallback, Result

_SCHEDULER_TIMEOUT_SECONDS = 10
_CLEANUP_TIMEOUT_SECONDS = 5
_TERMINATED_EXIT_CODE = 128 + signal.SIGTERM


def _terminate_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


def _initialize_worker(log_level: int) -> None:
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(processName)s %(name)s: %(message)s", datefmt="%X"
    )
    logging.getLogger("unburn").setLevel(log_level)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C, and sends SIGTERM
    threading.Thread(target=_terminate_with_parent, daemon=True).start()


def _interrupt_job(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second signal must not abort the cleanup
    # Library code can swallow the exception, so a timer enforces the exit.
    threading.Timer(_CLEANUP_TIMEOUT_SECONDS, os._exit, [_TERMINATED_EXIT_CODE]).start()
    raise KeyboardInterrupt


def _run_in_worker(plan: OutputPlan, thread_count: int) -> Result:
    """Run one job. On SIGTERM, clean up its work directory and exit without taking a queued job."""
    try:
        signal.signal(signal.SIGTERM, _interrupt_job)
        return run_or_skip_job(plan, thread_count=thread_count)
    finally:
        if signal.signal(signal.SIGTERM, signal.SIG_DFL) == signal.SIG_IGN:  # set by _interrupt_job
            os._exit(_TERMINATED_EXIT_CODE)


@contextmanager
def _open_process_pool(worker_count: int) -> Generator[ProcessPoolExecutor]:
    """Create a pool whose workers are terminated, not awaited, if the block raises."""
    context = multiprocessing.get_context("spawn")
    log_level = logging.getLogger("unburn").getEffectiveLevel()
    with ProcessPoolExecutor(worker_count, context, _initialize_worker, (log_level,)) as pool:
        try:
            yield pool
        except BaseException:
            pool.terminate_workers()
            raise


def run_locally(
    pending_plans: list[OutputPlan], job_count: int, progress: ProgressCallback | None
) -> Generator[Result]:
    """Run up to `job_count` jobs at a time on this machine, and yield results in completion order."""
    if (worker_count := min(job_count, len(pending_plans))) <= 1:
        yield from (run_or_skip_job(plan, progress) for plan in pending_plans)
        return
    aborted_plans = []
    thread_count = max(1, get_cpu_count() // worker_count)
    with _open_process_pool(worker_count) as pool:
        futures = {pool.submit(_run_in_worker, plan, thread_count): plan for plan in pending_plans}
        for future in as_completed(futures):
            plan = futures.pop(future)
            if isinstance(future.exception(), BrokenProcessPool):
                aborted_plans.append(plan)
            else:
                yield future.result()
    # A crashed worker breaks the whole pool. Rerun the first jobs one at a time to isolate the cause.
    aborted_plans.sort(key=lambda plan: plan.input_path)
    for plan in aborted_plans[:job_count]:
        with _open_process_pool(1) as pool:
            future = pool.submit(_run_in_worker, plan, get_cpu_count())
            yield create_failure_result(plan, error) if (error := future.exception()) else future.result()
    if aborted_plans[job_count:]:
        yield from run_locally(aborted_plans[job_count:], job_count, progress)


@contextmanager
def _suppress_dask_tracebacks() -> Generator[None]:
    """Drop the tracebacks that the Dask client logs while it tries to reconnect to a lost scheduler."""

    def has_no_traceback(record: logging.LogRecord) -> bool:
        return not record.exc_info

    dask_logger = logging.getLogger("distributed.client")
    dask_logger.addFilter(has_no_traceback)
    try:
        yield
    finally:
        dask_logger.removeFilter(has_no_traceback)


def run_on_cluster(pending_plans: list[OutputPlan], address: str) -> Generator[Result]:
    """Run the jobs on the Dask scheduler at `address`. Workers must see the same absolute paths."""
    try:
        import distributed
    except ImportError:
        raise MissingPartError("--scheduler needs Dask; install unburn with its `cluster` extra.") from None
    absolute_plans = [plan.make_absolute() for plan in pending_plans]
    try:
        client = distributed.Client(address, timeout=_SCHEDULER_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"Cannot connect to a Dask scheduler at {address}; start one, or check the address."
        ) from error
    with _suppress_dask_tracebacks(), client:
        futures = dict(
            zip(client.map(run_or_skip_job, absolute_plans, pure=False), absolute_plans, strict=True)
        )
        for future in distributed.as_completed(futures, loop=client.loop):
            plan = futures[future]
            try:
                result = future.result()
            except CancelledError, OSError:  # the client cancels every future when it loses the scheduler
                message = (
                    f"{plan.input_path} was not confirmed: the connection to the Dask scheduler at {address} "
                    "was lost; restart the scheduler and run the same command again."
                )
                result = Result(plan.input_path, error=UnburnError(message))
            except Exception as error:  # a killed worker, or one that cannot import unburn
                result = create_failure_result(plan, error)
            future.release()
            yield result
