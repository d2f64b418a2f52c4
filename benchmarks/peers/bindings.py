"""Reads a log's main attributes with HTCondor's own reader, and does nothing with them."""

import sys

import htcondor2

ATTRIBUTES = {
    0: ("SubmitHost",),
    1: ("ExecuteHost", "SlotName"),
    5: ("TerminatedNormally", "ReturnValue", "RunRemoteUsage"),
    6: ("MemoryUsage",),
    40: ("Type",),
}

for path in sys.argv[1:]:
    with htcondor2.JobEventLog(path) as log:
        for event in log.events(0):
            seen = event.cluster, event.proc, event.timestamp
            values = [event.get(name) for name in ATTRIBUTES.get(event.type, ())]
