"""The detectors. Their hooks run in this order, so a cause comes before its consequences."""

from condorwatch.models.detectors.base import Detector
from condorwatch.models.detectors.daemon_fault import DaemonFault
from condorwatch.models.detectors.factory_paused import FactoryPaused
from condorwatch.models.detectors.host_failing.failures import BlackHole
from condorwatch.models.detectors.host_failing.slowness import JobScoring
from condorwatch.models.detectors.job_bouncing.dagman import DagmanBouncing
from condorwatch.models.detectors.job_bouncing.evictions import JobBouncing
from condorwatch.models.detectors.job_bouncing.matches import Rematched
from condorwatch.models.detectors.job_duplicated import JobDuplicated
from condorwatch.models.detectors.job_failed import JobFailed
from condorwatch.models.detectors.job_held import JobHeld
from condorwatch.models.detectors.job_lost import JobLost
from condorwatch.models.detectors.job_retrying import JobRetrying
from condorwatch.models.detectors.job_slow.detector import JobSlow
from condorwatch.models.detectors.job_unusual import JobUnusual
from condorwatch.models.detectors.job_waiting.detector import JobWaiting
from condorwatch.models.detectors.output_missing import OutputMissing
from condorwatch.models.detectors.rate_shift.failures import FailureRateShift
from condorwatch.models.detectors.rate_shift.throughput import ThroughputShift
from condorwatch.models.detectors.record_missing import RecordMissing
from condorwatch.models.detectors.resource_down import ResourceDown
from condorwatch.models.detectors.resource_mismatch.detector import ResourceMismatch
from condorwatch.models.detectors.run_totals import RunTotals
from condorwatch.models.detectors.source_fault import SourceFault
from condorwatch.models.detectors.workflow_failed import WorkflowFailed
from condorwatch.models.detectors.workflow_failing import WorkflowFailing
from condorwatch.models.detectors.workflow_late import WorkflowLate
from condorwatch.models.detectors.workflow_stalled import WorkflowStalled

DETECTORS: tuple[type[Detector], ...] = (
    RunTotals,
    OutputMissing,  # before JobFailed and JobHeld, which name the producer of a missing file
    RecordMissing,
    JobFailed,  # before the detectors that list its alerts in `caused_by`
    JobScoring,
    JobSlow,
    ResourceMismatch,  # it adds to JobSlow's list of types, and counts killed jobs for JobHeld
    JobHeld,
    FactoryPaused,
    JobRetrying,
    JobBouncing,
    DagmanBouncing,
    Rematched,
    JobLost,
    JobDuplicated,
    ResourceDown,
    JobUnusual,
    JobWaiting,
    BlackHole,
    FailureRateShift,  # before WorkflowFailing, which reads its recent failures
    WorkflowFailing,
    ThroughputShift,
    WorkflowStalled,  # after the detectors whose alerts can explain a stall
    WorkflowLate,  # after the detectors whose alerts can explain lateness
    WorkflowFailed,
    DaemonFault,
    SourceFault,
)
