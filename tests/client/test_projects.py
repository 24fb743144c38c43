"""The name of a repository's project, found with the real git."""

import subprocess

import pytest

from tcchat.chat.rules.names import is_name
from tcchat.client.projects import NoProject, find_project


def git(directory, *arguments):
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *settings, "-C", directory, *arguments], check=True, capture_output=True)


def repository(path):
    (path / "src").mkdir(parents=True)
    git(path, "init")
    for number in range(2):
        git(path, "commit", "--allow-empty", "-m", f"{path} {number}")
    return path


@pytest.mark.parametrize("remote", [None, "git@example.com:Team/My.App.git"])
def test_every_clone_and_worktree_has_one_name(tmp_path, remote):
    first = repository(tmp_path / "app")
    if remote:
        git(first, "remote", "add", "origin", remote)
    git(tmp_path, "clone", "app", "clone")
    git(tmp_path, "clone", "--depth=1", (tmp_path / "clone").as_uri(), "shallow")
    git(first, "worktree", "add", "../tree")
    [name] = {
        find_project(tmp_path / each).name for each in ("app/src", "clone", "shallow", "tree")
    }
    assert is_name(name)
    assert name != find_project(repository(tmp_path / "other" / "app")).name


def test_ssh_https_and_a_fork_agree(tmp_path):
    one, fork = repository(tmp_path / "one"), repository(tmp_path / "fork")
    git(one, "remote", "add", "origin", "git@example.com:team/app.git")
    git(fork, "remote", "add", "origin", "https://example.com/ada/app")
    git(fork, "remote", "add", "upstream", "https://ada:secret@example.com/team/app/")
    assert find_project(one).name == find_project(fork).name
    assert find_project(one).name.startswith("git-app-")


def test_paths_are_named_from_the_root(tmp_path):
    root = repository(tmp_path / "app")
    project = find_project(root / "src")
    named = [project.relative(each, root / "src") for each in ("a.py", "*.py", ".", "../b", "new/")]
    assert named == ["src/a.py", "src/*.py", "src/", "b", "src/new/"]
    with pytest.raises(NoProject, match="outside"):
        project.relative("../..", root / "src")
    with pytest.raises(NoProject, match="--project"):
        find_project(tmp_path)
    assert find_project(tmp_path, "given") == ("given", tmp_path)
