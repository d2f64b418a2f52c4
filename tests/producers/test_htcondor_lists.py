"""Every entry of HTCondor's lists is either read, or passed over for the reason given here.

The lists are those of condor_event.h, condor_holdcodes.h, dag_commands.cpp and the manual's
page on submit commands. The event numbers also come from the installed bindings.
"""

from fnmatch import fnmatchcase

import pytest

from condorwatch.producers.diagnosis.rules.reasons import HOLD_CODES
from condorwatch.producers.formats.eventlog.codes import EVENTS, FACTORY_EVENTS
from condorwatch.producers.submit.catalog import Catalog
from condorwatch.producers.submit.dag_file import DagFile
from condorwatch.producers.submit.family_facts import _of_commands
from condorwatch.producers.submit.macros import Macros
from condorwatch.producers.submit.run_folder import RunFolder

PASSED_OVER = {
    "event": {
        "HTCondor no longer writes it": "3 17 18 31 32",
        "It is a note, and changes no state": "8 28 33",
        "The job's own termination event follows": "15 46",
        "A grid job keeps its state, and events 25 and 26 report the outage": "29 30",
        "dagman.out reports a skipped node, which has no job": "34",
        "The jobs' own submit events follow": "35",
        "It is a placeholder that is never written": "39",
        "It concerns the cache of shared input files, not the job's state": "41 42 43 44 45 47",
        "Only an execution point's own log has it": "1??",
    },
    "code": {
        "The code gives no cause, so the words of the reason decide": "0 3 21 26 27 35 45",
        "HTCondor no longer uses it": "2 28 29 30 31",
        "The hold is expected, and is no fault": "15 16",
        "A cloud service's error has no usual cause, so its words decide": "38 39 42",
        "A vacate code returns the job to the queue, and its reason is quoted": "10??",
    },
    "dag": {
        "It changes only when a node starts": "PRIORITY CONNECT PIN_IN PIN_OUT",
        "dagman.out reports its effect": "PRE_SKIP REJECT",
        "It makes DAGMan write a file": "DOT NODE_STATUS_FILE JOBSTATE_LOG SAVE_POINT_FILE",
        "It sets up DAGMan's own job": "CONFIG SET_JOB_ATTR ENV",
    },
    "submit": {
        "It chooses a slot, and the job ad says whether one matches": """
            rank require_gpus gpus_* cuda_version
            priority nice_user accounting_group* concurrency_limits* image_size machine_count
            match_list_length keep_claim_idle next_job_start_delay""",
        "The event log reports its effect": """
            retry_request_disk* retry_request_memory_increase
            on_exit_hold* periodic_hold_* periodic_vacate max_transfer_*
            noop_job* skip_if_dataflow cron_prep_time cron_window deferral_prep_time
            deferral_window job_lease_duration leave_in_queue""",
        "It changes how the program runs or is stopped, not where its output goes": """
            environment getenv input coresize stack_size *kill_sig* want_graceful_removal
            job_max_vacate_time max_job_retirement_time jar_files java_vm_args load_profile
            run_as_owner primary_unix_group want_job_networking mount_under_scratch
            remote_initialdir docker_* container_* transfer_container vm_* xen_*""",
        "It changes how files are moved, not where standard error arrives": """
            *encrypt_* stream_* skip_filechecks transfer_executable transfer_error
            transfer_input transfer_output transfer_plugins public_input_files
            transfer_checkpoint_files checkpoint_destination preserve_relative_paths
            erase_output_and_error_on_restart""",
        "It is a credential, which we never read": """
            aws_* s3_* gs_* *x509userproxy use_scitokens scitokens_file use_oauth_services
            delegate_job_gsi_credentials_lifetime rendezvousdir""",
        "It is for a grid or cloud service, whose errors come back as holds": """
            grid_resource arc_* azure_* ec2_* gce_* cloud_label_names wantnametag
            batch_extra_submit_args batch_project batch_queue""",
        "It only adds notes, mail or files of HTCondor's own": """
            notification notify_user email_attributes description dagman_log log_xml
            job_ad_information_attrs job_machine_attrs* manifest* starter_* submit_event_*
            ulog_execute_attrs""",
    },
}
FILE_TRANSFER = 40
CODES = [*range(50), *range(1000, 1038)]
DAG_LINES = {
    "JOB": "c s.sub", "FINAL": "c s.sub", "PROVISIONER": "c s.sub", "SERVICE": "c s.sub",
    "SUBDAG": "EXTERNAL c in.dag", "SPLICE": "c in.dag", "INCLUDE": "in.dag",
    "SUBMIT_DESCRIPTION": "c {\n}", "CATEGORY": "a big", "PARENT": "a CHILD b",
    "WEAK": "PARENT a CHILD b", "SCRIPT": "PRE a go.sh", "RETRY": "a 2",
    "ABORT_DAG_ON": "a 1 RETURN 0", "VARS": 'a x="1"', "PRIORITY": "a 1", "PRE_SKIP": "a 1",
    "TOLERANCE": "a 1", "DONE": "a", "MAXJOBS": "big 2", "CONFIG": "c.conf", "DOT": "w.dot",
    "NODE_STATUS_FILE": "w.status", "JOBSTATE_LOG": "w.log", "SAVE_POINT_FILE": "a",
    "SET_JOB_ATTR": "x = 1", "ENV": "GET PATH", "REJECT": "", "CONNECT": "a b", "PIN_IN": "a 1",
    "PIN_OUT": "a 1",
}  # fmt: skip
SUBMIT_COMMANDS = """
    accounting_group accounting_group_user allowed_execute_duration allowed_job_duration
    arc_application arc_data_staging arc_resources arc_rte arguments aws_access_key_id_file
    aws_region aws_secret_access_key_file azure_admin_key azure_admin_username azure_auth_file
    azure_image azure_location azure_size batch_extra_submit_args batch_name batch_project
    batch_queue batch_runtime checkpoint_destination checkpoint_exit_code cloud_label_names
    concurrency_limits concurrency_limits_expr container_image container_is_common
    container_service_names container_target_dir coresize cron_day_of_month cron_day_of_week
    cron_hour cron_minute cron_month cron_prep_time cron_window cuda_version dagman_log
    deferral_prep_time deferral_time deferral_window delegate_job_gsi_credentials_lifetime
    description docker_image docker_network_type docker_override_entrypoint docker_pull_policy
    dont_encrypt_input_files dont_encrypt_output_files ec2_access_key_id ec2_ami_id
    ec2_availability_zone ec2_block_device_mapping ec2_ebs_volumes ec2_elastic_ip
    ec2_iam_profile_arn ec2_iam_profile_name ec2_instance_type ec2_keypair ec2_keypair_file
    ec2_parameter_names ec2_secret_access_key ec2_security_groups ec2_security_ids ec2_spot_price
    ec2_tag_names ec2_user_data ec2_user_data_file ec2_vpc_ip ec2_vpc_subnet email_attributes
    encrypt_execute_directory encrypt_input_files encrypt_output_files environment
    erase_output_and_error_on_restart error executable gce_account gce_auth_file gce_image
    gce_json_file gce_machine_type gce_metadata gce_metadata_file gce_preemptible getenv
    gpus_maximum_capability gpus_minimum_capability gpus_minimum_memory gpus_minimum_runtime
    grid_resource gs_access_key_id_file gs_secret_access_key_file hold hold_kill_sig image_size
    initialdir input jar_files java_vm_args job_ad_information_attrs job_lease_duration
    job_machine_attrs job_machine_attrs_history_length job_max_vacate_time keep_claim_idle kill_sig
    kill_sig_timeout leave_in_queue load_profile log log_xml machine_count manifest manifest_dir
    match_list_length max_idle max_job_retirement_time max_materialize max_retries
    max_transfer_input_mb max_transfer_output_mb mount_under_scratch next_job_start_delay nice_user
    noop_job noop_job_exit_code noop_job_exit_signal notification notify_user on_exit_hold
    on_exit_hold_reason on_exit_hold_subcode on_exit_remove output output_destination
    output_directory periodic_hold periodic_hold_reason periodic_hold_subcode periodic_release
    periodic_remove periodic_vacate preserve_relative_paths primary_unix_group priority
    public_input_files rank remote_initialdir remove_kill_sig rendezvousdir request_cpus
    request_disk request_gpus request_memory require_gpus requirements retry_request_disk
    retry_request_memory retry_request_memory_increase retry_request_memory_max retry_until
    run_as_owner s3_access_key_id_file s3_secret_access_key_file scitokens_file shell
    should_transfer_files skip_filechecks skip_if_dataflow stack_size starter_debug starter_log
    stream_error stream_input stream_output submit_event_notes submit_event_notes_attrs
    submit_event_user_notes success_exit_code transfer_checkpoint_files transfer_container
    transfer_error transfer_executable transfer_input transfer_input_files transfer_output
    transfer_output_files transfer_output_remaps transfer_plugins ulog_execute_attrs universe
    use_oauth_services use_scitokens use_x509userproxy vm_checkpoint vm_disk vm_macaddr vm_memory
    vm_networking vm_networking_type vm_no_output_vm vm_type want_graceful_removal
    want_job_networking wantnametag when_to_transfer_output x509userproxy xen_initrd xen_kernel
    xen_kernel_params xen_root
"""


def assert_each_has_one_place(kind, entries, read):
    patterns = " ".join(PASSED_OVER[kind].values()).split()
    entries = {str(entry) for entry in entries}
    passed_over = {entry for entry in entries if any(fnmatchcase(entry, p) for p in patterns)}
    assert entries - {str(entry) for entry in read} == passed_over


def test_event_numbers():
    numbers = {*range(48), *map(int, pytest.importorskip("htcondor2").JobEventType)}
    assert_each_has_one_place("event", numbers, [*EVENTS, *FACTORY_EVENTS, FILE_TRANSFER])


def test_hold_and_vacate_codes():
    assert_each_has_one_place("code", CODES, HOLD_CODES)


def test_dag_commands(tmp_path):
    def tables(line):
        (tmp_path / "w.dag").write_text(f"JOB a s.sub\nJOB b s.sub\n{line}\n")
        parsed = DagFile([str(tmp_path / "w.dag")], RunFolder(str(tmp_path), None), None)
        return {name: table for name, table in vars(parsed).items() if name[0] != "_"}

    (tmp_path / "in.dag").write_text("JOB c s.sub\n")
    read = [name for name, rest in DAG_LINES.items() if tables(f"{name} {rest}") != tables("")]
    assert_each_has_one_place("dag", DAG_LINES, read)


def test_submit_commands(tmp_path, monkeypatch):
    _of_commands.cache_clear()  # The commands of a family that another test met are not read again.
    read, raw, get = set(), Macros.raw, Macros.get
    monkeypatch.setattr(Macros, "raw", lambda macros, name: read.add(name) or raw(macros, name))
    monkeypatch.setattr(Macros, "get", lambda self, *names: read.update(names) or get(self, *names))
    (tmp_path / "s.sub").write_text(
        "log = s.log\nerror = s.err\ntransfer_output_files = r\nperiodic_release = true\n"
        "+pegasus_wf_xformation = fit\nbatch_name = fit\nqueue\n"
    )
    Catalog().cluster(tmp_path / "s.log", None, "7.0").files("7.0")
    assert_each_has_one_place("submit", SUBMIT_COMMANDS.split(), read)
