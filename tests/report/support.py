"""Writes event logs in Spark's format, with times in seconds from the start of the run."""

import json
import re

import zstandard

from sparkeks.model.catalogue import load_catalogue
from sparkeks.report.logs.locate import run_at
from sparkeks.report.pricing import PriceList
from sparkeks.report.summary import summarise
from tests.jobs.support import flagged

CATALOGUE = load_catalogue()
SQL = "org.apache.spark.sql.execution.ui.SparkListenerSQL"


def at(seconds):
    return 1_780_000_000_000 + round(seconds * 1000)


def plan(name, *children, text=""):
    return {"nodeName": name, "simpleString": text, "children": children}


def thrown(trace):
    """The end of a task that failed with that stack trace."""
    return {"Reason": "ExceptionFailure", "Class Name": trace.partition(":")[0], "Full Stack Trace": trace}


class Log:
    def __init__(self, name="etl", app_id="spark-1", node=None, conf=None, heap_mib=8192, task_cpus=1, gpu_share=0):
        self.events, self.stages, self.tasks = [], 0, 0
        system = {"sparkeks.instance.type": node[0], "sparkeks.instance.id": node[1]} if node else {}
        self.add("LogStart", {"Spark Version": "4.0.4"})
        requests = {
            "Executor Resource Requests": {"memory": {"Amount": heap_mib}},
            "Task Resource Requests": {"cpus": {"Amount": task_cpus}},
        }
        if gpu_share:
            requests["Executor Resource Requests"] |= {"cores": {"Amount": 4}, "gpu": {"Amount": 1}}
            requests["Task Resource Requests"]["gpu"] = {"Amount": gpu_share}
        self.add("ResourceProfileAdded", {"Resource Profile Id": 0, **requests})
        self.add("EnvironmentUpdate", {"Spark Properties": conf or {}, "System Properties": system})
        self.add("ApplicationStart", {"App Name": name, "App ID": app_id, "Timestamp": at(0)})

    def add(self, kind, fields):
        self.events.append({"Event": kind if "." in kind else f"SparkListener{kind}", **fields})
        return self

    def executor(self, name="1", start=0, cores=4, node=None):
        attributes = {"INSTANCE_TYPE": node[0], "INSTANCE_ID": node[1]} if node else {}
        info = {"Total Cores": cores, "Attributes": attributes}
        return self.add("ExecutorAdded", {"Timestamp": at(start), "Executor ID": name, "Executor Info": info})

    def remove(self, name, time, reason="Executor killed by driver."):
        return self.add("ExecutorRemoved", {"Timestamp": at(time), "Executor ID": name, "Removed Reason": reason})

    def stage(self, tasks, name="stage", query=None, metrics=None, heap=0, reason="Success", updates=None, rdd=None):
        """`tasks` are (executor, start, end), and `updates` are each task's accumulators."""
        self.stages += 1
        info = {"Stage ID": self.stages, "Stage Name": name, "Submission Time": at(min(task[1] for task in tasks))}
        info |= {"Number of Tasks": len(tasks), "RDD Info": [rdd or {}]}
        accumulables = [{"ID": 1, "Name": key, "Update": value, "Value": "9"} for key, value in (updates or {}).items()]
        self.add("StageSubmitted", {"Stage Info": info, "Properties": {"spark.sql.execution.id": str(query)}})
        for executor, start, end in tasks:
            self.tasks += 1
            task = {"Task ID": self.tasks, "Executor ID": executor, "Launch Time": at(start)}
            self.add("TaskStart", {"Stage ID": self.stages, "Task Info": task})
            ending = {
                "Task Info": task | {"Finish Time": at(end), "Accumulables": accumulables},
                "Task End Reason": reason if isinstance(reason, dict) else {"Reason": reason},
                "Task Metrics": {"Executor Run Time": at(end) - at(start), **(metrics or {})},
                "Task Executor Metrics": {"JVMHeapMemory": heap},
            }
            self.add("TaskEnd", {"Stage ID": self.stages, **ending})
        return self.add("StageCompleted", {"Stage Info": info | {"Completion Time": at(max(t[2] for t in tasks))}})

    def query(self, number, seconds, *plans, text=""):
        for index, tree in enumerate(plans):
            kind = "AdaptiveExecutionUpdate" if index else "ExecutionStart"
            self.add(SQL + kind, {"executionId": number, "sparkPlanInfo": tree, "physicalPlanDescription": text})
        return self.stage([("1", 0, seconds)], query=number).add(f"{SQL}ExecutionEnd", {"executionId": number})

    def result(self, name, seconds, checksum):
        recorded = json.dumps({"name": name, "seconds": seconds, "checksum": checksum})
        return self.add("JobStart", {"Properties": {"sparkeks.result": recorded}})

    def failed_job(self, message):
        return self.add("JobEnd", {"Job Result": {"Result": "JobFailed", "Exception": {"Message": message}}})

    def end(self, time):
        return self.add("ApplicationEnd", {"Timestamp": at(time)})

    def moved_to(self, start):
        """The same run, begun at that Unix time."""
        shift = round(start * 1000) - at(0)
        text = re.sub(r"\b1780\d{9}\b", lambda time: str(int(time[0]) + shift), json.dumps(self.events))
        self.events = json.loads(text)
        return self

    def lines(self):
        return [json.dumps(event, separators=(",", ":")).encode() + b"\n" for event in self.events]

    def write(self, path):
        path.write_bytes(b"".join(self.lines()))
        return path

    def rolled(self, app_id="spark-1", files=12):
        """The files of a rolled log, by name, with a frame for each line as Spark's flushes make them."""
        lines = self.lines()
        found = {f"eventlog_v2_{app_id}/appstatus_{app_id}": b""}
        for index in range(files):
            part = lines[index * len(lines) // files : (index + 1) * len(lines) // files]
            found[f"eventlog_v2_{app_id}/events_{index + 1}_{app_id}.zstd"] = b"".join(map(zstandard.compress, part))
        return found


def eight_executors(**options):
    log = Log(**options)
    for number in range(8):
        log.executor(str(number))
    return log


def busy_log(**options):
    log = Log(**options).executor()
    for start in range(10):
        log.stage([("1", start, start + 1)] * 3)
    return log.end(10)


def report_of(path, **prices):
    return summarise(run_at(str(path)), PriceList(CATALOGUE, prices))


def follow(platform, advice, *patches, conf=None, **options):
    """Checks a job with the flags that the advice gives."""
    words, conf = advice.suggested.flags().split(), dict(conf or {})
    for flag, value in zip(words[::2], words[1::2], strict=True):
        if flag == "--conf":
            conf.update([value.split("=")])
        else:
            options[flag.removeprefix("--").replace("-", "_")] = value
    return flagged(platform, *patches, conf=conf, **options)
