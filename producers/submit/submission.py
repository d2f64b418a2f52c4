"""Which piece of work a job outside a DAG is part of."""

import os
from typing import NamedTuple

from condorwatch.producers.submit import job_types, log_names
from condorwatch.producers.submit.submit_folder import PlainSubmitFile, SubmitFolder


class Submission(NamedTuple):
    """One owner's jobs with the same `family` are one workflow."""

    family: tuple[str, str]  # a directory and a word, or "" and a batch name
    directory: str  # where it was submitted
    name: str = ""  # "" if its directory is the best name
    batch: str = ""  # jobs of other families join it by this batch name
    type: str = ""  # overrules the job's description, which would give each job its own


def of_log(log: str, home: SubmitFolder) -> Submission:
    """From the log's path alone, which stays the same when submit files are edited or deleted."""
    family = log_names.family_directory(home.path), home.family_of(log)
    return Submission(family, log_names.submit_directory(home.path))


def of_submit_file(log: str, home: SubmitFolder, file: PlainSubmitFile) -> Submission:
    """As `of_log`, except where the file that names `log` shows that the path misleads."""
    directory, word = of_log(log, home).family
    name, program = log_names.without_extension(log), file.program
    has_siblings = file.folder.has_many_like(file.name)
    is_named_alike = file.stem in name or file.stem in log.removeprefix(file.folder.path).split("/")
    says_no_more = program.lower() in f"{file.stem}/{name}".lower() and _is_telling(word, program)
    shared = job_types.stem(program) if job_types.says_something(program) else ""
    # A script that writes a submit file for each job often writes an executable for each too.
    is_per_job = has_siblings and file.folder.has_many_like(program, scripts=True)
    job_type = ""
    if file.pattern and file.pattern.varies_by_directory:
        directory, word = log_names.family_directory(file.folder.path), shared or word
    elif file.pattern:
        word = word if file.pattern.fixes(word) else shared
    elif is_named_alike and shared and not is_per_job and not says_no_more:
        directory, word = log_names.family_directory(file.folder.path), shared
    if is_per_job and shared and program[-1:].isdigit():
        job_type = shared
    elif has_siblings and (is_per_job or not shared):
        job_type = job_types.of_log_word(word or shared)
    job_type = "" if file.label else file.numbered_program or job_type or file.data_set_program
    original = file.original_name
    title = original if job_types.says_something(file.stem) and not has_siblings else ""
    top = file.folder.path
    if log_names.is_numbered(os.path.basename(top)):
        top = log_names.submit_directory(top)
    found = Submission((directory, word), top, title, type=job_type)
    if not file.batch:
        return found
    last = log_names.words(name)[-1:]
    if last == log_names.words(file.batch)[-1:] and last != [word]:  # it may differ for each job
        return with_batch(found, file.batch)
    return with_batch(found, file.batch)._replace(family=("", file.batch))


def without_log(directory: str, program: str, batch: str) -> Submission:
    """For a job that only its ad shows."""
    family = ("", batch) if batch else (log_names.family_directory(directory), program)
    return with_batch(Submission(family, log_names.submit_directory(directory)), batch)


def with_batch(submission: Submission, batch: str) -> Submission:
    return submission._replace(name=batch, batch=batch) if batch else submission


def _is_telling(word: str, program: str) -> bool:
    """Whether the log's first word names the program well enough."""
    return job_types.says_something(word) and word in log_names.words(job_types.stem(program))
