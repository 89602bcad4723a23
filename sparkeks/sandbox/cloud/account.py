"""What `sparkeks preflight` asks about an account and moto does not answer: that of a paid one with room to spare."""

import json
import re

from werkzeug.wrappers import Request, Response

from sparkeks.model import pins
from sparkeks.sandbox.cloud.api import Json
from sparkeks.sandbox.instance import AMI

_QUOTA = 5000.0
_EBS_KEY = "<GetEbsDefaultKmsKeyIdResponse><kmsKeyId>alias/aws/ebs</kmsKeyId></GetEbsDefaultKmsKeyIdResponse>"


def answer(request: Request, service: str) -> Response | None:
    """Return the response to a call, or None to leave the call to moto."""
    if service == "ec2" and b"Action=GetEbsDefaultKmsKeyId" in request.get_data():
        return Response(_EBS_KEY, mimetype="text/xml")
    call = request.headers.get("X-Amz-Target", "").rpartition(".")[2]
    reply: Json | None = None
    if (service, call) == ("servicequotas", "GetServiceQuota"):
        reply = {"Quota": {"Value": _QUOTA}}
    elif (service, call) == ("freetier", "GetAccountPlanState"):
        reply = {"accountPlanType": "PAID"}
    elif (service, call) == ("ssm", "GetParameter"):
        name = json.loads(request.get_data())["Name"]
        pinned = re.fullmatch(rf"/aws/service/eks/.*-(1\.\d+)-{pins.AMI_RELEASE}/image_id", name)
        reply = {"Parameter": {"Name": name, "Value": AMI}} if pinned and pinned[1] in pins.AMI_KUBELETS else None
    return Response(json.dumps(reply), mimetype="application/x-amz-json-1.1") if reply else None
