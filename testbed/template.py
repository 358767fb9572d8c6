"""template.yaml, with its parameters and references filled in as CloudFormation would."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import yaml

from testbed.lambdas import ROOT

STACK, ACCOUNT, REGION = "kubetide", "123456789012", "us-east-1"

_NO_VALUE = object()
_PSEUDO_PARAMETERS = {
    "AWS::AccountId": ACCOUNT,
    "AWS::NoValue": _NO_VALUE,
    "AWS::Partition": "aws",
    "AWS::Region": REGION,
    "AWS::StackName": STACK,
    "AWS::URLSuffix": "amazonaws.com",
}
_ARNS = {
    "AWS::DynamoDB::Table": f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/{{}}",
    "AWS::IAM::Role": f"arn:aws:iam::{ACCOUNT}:role/{{}}",
    "AWS::Logs::LogGroup": f"arn:aws:logs:{REGION}:{ACCOUNT}:log-group:{{}}:*",
    "AWS::SNS::Topic": f"arn:aws:sns:{REGION}:{ACCOUNT}:{{}}",
    "AWS::SQS::Queue": f"arn:aws:sqs:{REGION}:{ACCOUNT}:{{}}",
}


class _Loader(yaml.SafeLoader):
    def intrinsic(self, name: str, node: yaml.Node) -> dict[str, Any]:
        is_list = isinstance(node, yaml.SequenceNode)
        value = self.construct_sequence(node, deep=True) if is_list else node.value
        return {name if name == "Ref" else f"Fn::{name}": value}


_Loader.add_multi_constructor("!", _Loader.intrinsic)


@cache
def read_template() -> dict[str, Any]:
    return yaml.load((ROOT / "template.yaml").read_bytes(), _Loader)


class Template:
    """Resources are named <stack>-<logical ID>."""

    def __init__(self, parameters: Mapping[str, str] | None = None, stack: str = STACK) -> None:
        self._source, self._stack = read_template(), stack
        self._values = _PSEUDO_PARAMETERS | {"AWS::StackName": stack}
        declared = self._source["Parameters"]
        for name, value in (
            {name: each["Default"] for name, each in declared.items()} | dict(parameters or {})
        ).items():
            self._values[name] = value.split(",") if declared[name]["Type"] == "CommaDelimitedList" else str(value)

    def ids(self, kind: str) -> list[str]:
        return [logical_id for logical_id, resource in self._source["Resources"].items() if resource["Type"] == kind]

    def properties(self, logical_id: str) -> dict[str, Any]:
        resource = self._source["Resources"][logical_id]
        own = self._resolve(resource.get("Properties", {}))
        if resource["Type"] != "AWS::Serverless::Function":
            return own
        shared = self._resolve(self._source["Globals"]["Function"])
        variables = shared["Environment"]["Variables"] | own.get("Environment", {}).get("Variables", {})
        return shared | own | {"Environment": {"Variables": variables}}

    def name(self, logical_id: str) -> str:
        is_fifo = self._source["Resources"][logical_id].get("Properties", {}).get("FifoQueue")
        return f"{self._stack}-{logical_id}{'.fifo' if is_fifo else ''}"

    def arn(self, logical_id: str) -> str:
        return _ARNS[self._source["Resources"][logical_id]["Type"]].format(self.name(logical_id))

    def functions(self) -> list[str]:
        return self.ids("AWS::Serverless::Function")

    def folder(self, function: str) -> str:
        return self.properties(function)["CodeUri"].removeprefix("functions/")

    def environment(self, function: str) -> dict[str, str]:
        return self.properties(function)["Environment"]["Variables"]

    def routes(self) -> dict[str, str]:
        """From a route key, such as "GET /v1/clusters/{name}", to its function."""
        return {
            f"{event['Properties']['Method']} {event['Properties']['Path']}": function
            for function in self.functions()
            for event in self.properties(function)["Events"].values()
            if event["Type"] == "HttpApi"
        }

    def _ref(self, name: str) -> Any:
        if name in self._values:
            return self._values[name]
        if self._source["Resources"][name]["Type"] == "AWS::SQS::Queue":
            return f"https://sqs.{REGION}.amazonaws.com/{ACCOUNT}/{self.name(name)}"
        is_topic = self._source["Resources"][name]["Type"] == "AWS::SNS::Topic"
        return self.arn(name) if is_topic else self.name(name)

    def _resolve(self, node: Any) -> Any:
        if isinstance(node, list):
            return [value for value in map(self._resolve, node) if value is not _NO_VALUE]
        if not isinstance(node, dict):
            return node
        if len(node) == 1 and re.match("Ref$|Fn::", next(iter(node))):
            return self._call(*next(iter(node.items())))
        return {key: value for key in node if (value := self._resolve(node[key])) is not _NO_VALUE}

    def _call(self, function: str, argument: Any) -> Any:
        if function == "Fn::If":
            condition, then, otherwise = argument
            return self._resolve(then if self._resolve(self._source["Conditions"][condition]) else otherwise)
        match function, self._resolve(argument):
            case "Ref", name:
                return self._ref(name)
            case "Fn::GetAtt", text:
                logical_id, attribute = text.split(".")
                return {"Arn": self.arn, "QueueName": self.name}[attribute](logical_id)
            case "Fn::Sub", text:
                return re.sub(r"\$\{(.+?)\}", lambda found: self._ref(found[1]), text)
            case "Fn::Join", [separator, parts]:
                return separator.join(parts)
            case "Fn::Equals", [left, right]:
                return left == right
            case "Fn::Not", [value]:
                return not value
        raise ValueError(f"the template uses {function}, which this reader does not know")
