from tests.e2e.steps import eventually


def test_the_calls_of_a_members_commands_and_of_the_history_server_are_judged(dev, ana, calls):
    ana.sparkeks("submit", dev.project / "examples/code/pi.py", "--executors", 1)
    for command in (["jobs"], ["logs", "pi"], ["report", "pi"], ["doctor", "pi"], ["cancel", "pi", "--remove"]):
        ana.sparkeks(*command)
    eventually(lambda: "s3:GetObject" in calls().actions("history"))
    made = calls()
    assert made.actions("members") >= {"s3:PutObject", "s3:GetObject"}
    assert "s3" in made.denied_services
