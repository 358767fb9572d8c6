"""IAM's evaluation of the policies in template.yaml, and what it would be asked for each AWS call."""

import re
from fnmatch import fnmatchcase
from typing import NamedTuple

from testbed.template import ACCOUNT, REGION


class Ask(NamedTuple):
    action: str
    resource: str
    leading_keys: tuple[str, ...] = ()
    tag_keys: tuple[str, ...] = ()  # in the request
    resource_tags: tuple[str, ...] = ()  # the keys that the resource has


def statements_of(template, function):
    """Those of the function's role, inline and managed."""
    (role,) = [
        each for each in template.ids("AWS::IAM::Role") if template.arn(each) == template.properties(function)["Role"]
    ]
    role = template.properties(role)
    managed = {template.name(each): template.properties(each) for each in template.ids("AWS::IAM::ManagedPolicy")}
    policies = [*role.get("Policies", ()), *(managed[name] for name in role["ManagedPolicyArns"])]
    return [statement for policy in policies for statement in policy["PolicyDocument"]["Statement"]]


def granted(template, function):
    allowing = [each for each in statements_of(template, function) if each["Effect"] == "Allow"]
    return {action for each in allowing for action in listed(each["Action"])}


def allows(statements, ask):
    return {statement["Effect"] for statement in statements if _applies(statement, ask)} == {"Allow"}


def listed(value):
    return value if isinstance(value, list) else [value]


def asks_for(service, region, operation, params, tags_of=lambda name: ()):
    """A call that is not known here fails the test, so a new one cannot go unchecked."""
    if service in ("autoscaling", "rds") or (service == "eks" and operation != "DescribeCluster"):
        resource, keys = _capacity_resource(f"arn:aws:{service}:{region}:{ACCOUNT}", operation, params)
        return [
            Ask(f"{service}:{operation}", resource, (), tuple(keys), tuple(tags_of(re.split("[:/]", resource)[-1])))
        ]
    table = f"arn:aws:dynamodb:{region}:{ACCOUNT}:table/{{}}".format
    action = f"{service}:{operation}"
    match action:
        case "dynamodb:GetItem" | "dynamodb:PutItem":
            return [Ask(action, table(params["TableName"]), (_partition(params),))]
        case "dynamodb:Query":
            return [Ask(action, table(params["TableName"]), (params["ExpressionAttributeValues"][":pk"]["S"],))]
        case "dynamodb:BatchWriteItem":
            return [
                Ask(action, table(name), tuple(_partition(each["PutRequest"]) for each in requests))
                for name, requests in params["RequestItems"].items()
            ]
        case "dynamodb:TransactWriteItems":  # by the stricter reading, in which each part is judged with all the keys
            parts = [part for item in params["TransactItems"] for part in item.items()]
            keys = tuple(_partition(request) for _, request in parts)
            return [Ask(f"dynamodb:{verb}Item", table(request["TableName"]), keys) for verb, request in parts]
        case "sqs:SendMessageBatch":
            return [Ask("sqs:SendMessage", f"arn:aws:sqs:{REGION}:{ACCOUNT}:{params['QueueUrl'].rpartition('/')[2]}")]
        case "secretsmanager:GetSecretValue":
            return [Ask(action, f"arn:aws:secretsmanager:{region}:{ACCOUNT}:secret:{params['SecretId']}-AbC123")]
        case "sns:Publish":
            return [Ask(action, params["TopicArn"])]
        case "eks:DescribeCluster":
            return [Ask(action, f"arn:aws:eks:{region}:{ACCOUNT}:cluster/{params['name']}")]
        case "sts:AssumeRole":
            return [Ask(action, params["RoleArn"])]
    raise AssertionError(f"add {action} to asks_for, and to the function's policy")


def _capacity_resource(prefix, operation, params):
    """As in the Service Authorization Reference. Also the request's tag keys."""
    group = f"{prefix}:autoScalingGroup:id:autoScalingGroupName/{{}}".format
    keys = [*params.get("tags", ()), *params.get("tagKeys", ()), *params.get("TagKeys", ())]
    keys += [tag["Key"] for tag in params.get("Tags", ())]
    match operation:
        case "ListNodegroups":
            return f"{prefix}:cluster/{params['clusterName']}", keys
        case "DescribeNodegroup" | "UpdateNodegroupConfig":
            return f"{prefix}:nodegroup/{params['clusterName']}/{params['nodegroupName']}/id", keys
        case "DescribeAutoScalingGroups":
            return "*", keys
        case "UpdateAutoScalingGroup":
            return group(params["AutoScalingGroupName"]), keys
        case "CreateOrUpdateTags" | "DeleteTags":
            return group(params["Tags"][0]["ResourceId"]), keys
        case "DescribeDBInstances" | "StopDBInstance" | "StartDBInstance":
            return f"{prefix}:db:{params.get('DBInstanceIdentifier', '*')}", keys
        case "DescribeDBClusters" | "StopDBCluster" | "StartDBCluster":
            return f"{prefix}:cluster:{params.get('DBClusterIdentifier', '*')}", keys
    return params.get("resourceArn") or params["ResourceName"], keys


def _partition(request):
    return (request.get("Key") or request["Item"])["pk"]["S"]


def _applies(statement, ask):
    assert set(statement) <= {"Effect", "Action", "Resource", "Condition"}
    if not (_matches(ask.action, statement["Action"]) and _matches(ask.resource, statement["Resource"])):
        return False
    return all(
        _holds(operator, key, value, ask)
        for operator, tests in statement.get("Condition", {}).items()
        for key, value in tests.items()
    )


def _holds(operator, key, value, ask):
    if operator == "Null":
        assert key.startswith("aws:ResourceTag/")
        return (key.partition("/")[2] not in ask.resource_tags) == (value == "true")
    if (operator, key) == ("ForAllValues:StringEquals", "aws:TagKeys"):
        return set(ask.tag_keys) <= set(value)
    assert (operator, key) == ("ForAllValues:StringLike", "dynamodb:LeadingKeys")
    return all(_matches(each, value) for each in ask.leading_keys)


def _matches(text, patterns):
    return any(fnmatchcase(text, pattern) for pattern in listed(patterns))
