"""Checks the teams' Glue databases, Lake Formation's settings and the roles' managed policies."""

from sparkeks.model.arns import Arn
from sparkeks.model.aws import team_role
from sparkeks.model.database_folders import readable_folders
from sparkeks.model.platform import Team
from sparkeks.model.rules import limits
from sparkeks.preflight.account import Account, Results, finding, if_exists
from sparkeks.providers import databases as provider
from sparkeks.providers.database_tables import bucket_of


def databases(account: Account) -> Results:
    teams = account.stack.teams
    owners = {name: team for team in teams for name in (team.database, *team.own_databases) if name}
    granted = {each.name for team in teams for each in team.databases} - owners.keys()
    for name in sorted(owners.keys() | granted):
        found = provider.find(account.client("glue"), name)
        if name in granted:
            yield from _granted_database(account, name, found)
        elif found:
            yield from _existing_database(account, owners[name], found)
    if owners or granted:
        yield f"{len(owners)} owned by teams, {len(granted)} granted"


def _granted_database(account: Account, name: str, found: provider.Record | None) -> Results:
    stack = account.stack
    if not found:
        message = f"{stack.region} has no Glue database {name}, but a team is granted access to it"
        yield finding("warning", "database", message, "correct the name, or create the database")
    elif provider.owner_of(found, stack.cluster_name):
        message = (
            f"no team owns the granted Glue database {name} any longer, so the grant does not include its folder, "
            f"{found.get('LocationUri')}"
        )
        fix = "list it in a team's `ownDatabases`, or grant its tables' folder under `buckets`"
        yield finding("warning", "database", message, fix)


def _existing_database(account: Account, team: Team, found: provider.Record) -> Results:
    name, location = found["Name"], found.get("LocationUri", "")
    listed, previous = name in team.own_databases, provider.owner_of(found, account.stack.cluster_name)
    if previous is None or (previous != team.name and not listed):
        yield finding("error", "name-in-use", *provider.not_ours(found, team.name, listed=listed))
        return
    if previous != team.name:
        # This takes the database's bucket for the stack's. `pulumi up`, which knows the stack's, checks again.
        readable = readable_folders(bucket_of(location) or "", account.stack.teams, name)
        if refusal := provider.blocked_move(account.client("glue"), found, team.name, readable):
            yield finding("error", "database", *refusal)
        else:
            message = f"`pulumi up` moves the Glue database {name} from the team {previous} to {team.name}"
            yield finding("note", "database", message, f"grant {team.name} any other buckets that its tables are in")
    elif provider.RELEASED in found["Parameters"]:
        message = f"`pulumi up` takes over the kept Glue database {name}, now at {location}"
        fix = "if that folder is in the bucket of an earlier deployment, grant the team access to it"
        yield finding("note", "database", message, fix)


def lake_formation(account: Account) -> Results:
    """By default Lake Formation leaves new databases and tables to IAM. An account can turn that off."""
    if not account.stack.settings.catalog.glue:
        return
    settings = account.client("lakeformation").get_data_lake_settings()["DataLakeSettings"]
    if all(
        any(
            each["Principal"]["DataLakePrincipalIdentifier"] == "IAM_ALLOWED_PRINCIPALS"
            for each in settings.get(key, ())
        )
        for key in ("CreateDatabaseDefaultPermissions", "CreateTableDefaultPermissions")
    ):
        yield "IAM controls access to new databases and tables"
        return
    message = "Lake Formation governs new databases or tables here, so the teams' IAM policies are not enough"
    fix = (
        "deploy as a Lake Formation database creator, "
        "then grant each role in teamRoleArns its database and tables in Lake Formation"
    )
    yield finding("warning", "lake-formation", message, fix)


def role_policies(account: Account) -> Results:
    stack = account.stack
    scope = limits.offline_scope(stack)
    ours = {team.name: len(team_role.policies(scope, team).managed) for team in stack.teams}
    needs = {team.name: ours[team.name] + len(set(team.policies)) for team in stack.teams}
    if not any(needs.values()):
        return
    iam = account.client("iam")
    quota = iam.get_account_summary()["SummaryMap"]["AttachedPoliciesPerRoleQuota"]
    for team, count in needs.items():
        if count > quota:
            message = f"{team}'s role needs {count} managed policies, and the account allows {quota}"
            yield finding("error", "quota", message, f"{limits.RAISE_ATTACHMENTS} to {count + ours[team]}")
    for arn in sorted({arn for team in stack.teams for arn in team.policies}):
        if Arn.parse(arn).account not in ("aws", account.identity["Account"]):
            message = (
                f"{arn} belongs to another account, and only policies in a role's own account can be attached to it"
            )
            fix = "copy the policy, or list a role of that account in `assumeRoles`"
            yield finding("error", "policy", message, fix)
        elif if_exists(iam.get_policy, "NoSuchEntity", PolicyArn=arn) is None:
            message = f"there is no policy {arn}"
            yield finding("error", "policy", message, "copy the full ARN from IAM, including its path")
    yield f"at most {max(needs.values())} of {quota} on a role"
