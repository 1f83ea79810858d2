"""The first format."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "agendas",
        sa.Column("agent", sa.String(), nullable=False),
        sa.Column("entries", sa.JSON(), nullable=False),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.Column("due_at", sa.Double(), nullable=True),
        sa.Column("not_before", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("agent", name=op.f("pk_agendas")),
    )
    op.create_index(op.f("ix_agendas_due_at"), "agendas", ["due_at"], unique=False)
    op.create_table(
        "agent_messages",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("agent", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_agent_messages")),
    )
    op.create_index(op.f("ix_agent_messages_agent"), "agent_messages", ["agent"], unique=False)
    op.create_table(
        "agents",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("folded_name", sa.String(), nullable=False),
        sa.Column("lineage", sa.String(), nullable=False),
        sa.Column("parent", sa.String(), nullable=True),
        sa.Column("generation", sa.Integer(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("origin", sa.String(), nullable=False),
        sa.Column("born_at", sa.Float(), nullable=False),
        sa.Column("died_at", sa.Float(), nullable=True),
        sa.Column("cause_of_death", sa.String(), nullable=True),
        sa.Column("protected", sa.Boolean(), nullable=False),
        sa.Column("auto_apply_patches", sa.Boolean(), nullable=True),
        sa.Column("episodes", sa.Integer(), nullable=False),
        sa.Column("last_woken_at", sa.Float(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_agents")),
        sa.UniqueConstraint("folded_name", name=op.f("uq_agents_folded_name")),
        sa.UniqueConstraint("name", name=op.f("uq_agents_name")),
    )
    op.create_index(op.f("ix_agents_lineage"), "agents", ["lineage"], unique=False)
    op.create_index(op.f("ix_agents_parent"), "agents", ["parent"], unique=False)
    op.create_index(op.f("ix_agents_status"), "agents", ["status"], unique=False)
    op.create_table(
        "arming",
        sa.Column("armed_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("armed_at", name=op.f("pk_arming")),
    )
    op.create_table(
        "backlog_turns",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("path", sa.String(), nullable=False),
        sa.Column("item", sa.Integer(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("version", sa.String(), nullable=False),
        sa.Column("base", sa.String(), nullable=False),
        sa.Column("outcome", sa.String(), nullable=False),
        sa.Column("job", sa.String(), nullable=True),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("branch", sa.String(), nullable=True),
        sa.Column("commit", sa.String(), nullable=True),
        sa.Column("merged", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_backlog_turns")),
    )
    op.create_index(op.f("ix_backlog_turns_path"), "backlog_turns", ["path"], unique=False)
    op.create_table(
        "backlogs",
        sa.Column("path", sa.String(), nullable=False),
        sa.Column("bounty", sa.BigInteger(), nullable=True),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("path", name=op.f("pk_backlogs")),
    )
    op.create_table(
        "birth_intents",
        sa.Column("folded_name", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("folded_name", name=op.f("pk_birth_intents")),
    )
    op.create_table(
        "birth_requests",
        sa.Column("parent", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=True),
        sa.Column("seed", sa.BigInteger(), nullable=True),
        sa.Column("letter", sa.Text(), nullable=False),
        sa.Column("unfinished", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("parent", name=op.f("pk_birth_requests")),
    )
    op.create_table(
        "births",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("agent", sa.String(), nullable=False),
        sa.Column("parent", sa.String(), nullable=True),
        sa.Column("parent_episodes", sa.Integer(), nullable=True),
        sa.Column("default_seed", sa.BigInteger(), nullable=False),
        sa.Column("behaviour", sa.String(), nullable=False),
        sa.Column("knobs", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_births")),
        sa.UniqueConstraint("agent", name=op.f("uq_births_agent")),
    )
    op.create_index(op.f("ix_births_behaviour"), "births", ["behaviour"], unique=False)
    op.create_index(op.f("ix_births_parent"), "births", ["parent"], unique=False)
    op.create_table(
        "charon_resources",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("ref", sa.String(), nullable=False),
        sa.Column("agent", sa.String(), nullable=True),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("details", sa.Text(), nullable=False),
        sa.Column("depends_on", sa.Text(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("next_attempt_at", sa.Double(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("ended_at", sa.Double(), nullable=True),
        sa.Column("was_found", sa.Boolean(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_charon_resources")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_charon_resources_agent"), "charon_resources", ["agent"], unique=False)
    op.create_index(
        op.f("ix_charon_resources_kind_ref"), "charon_resources", ["kind", "ref"], unique=True
    )
    op.create_index(op.f("ix_charon_resources_state"), "charon_resources", ["state"], unique=False)
    op.create_table(
        "charon_teardowns",
        sa.Column("agent", sa.String(), nullable=False),
        sa.Column("ordered_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("agent", name=op.f("pk_charon_teardowns")),
    )
    op.create_table(
        "colony_clock",
        sa.Column("rounds", sa.Double(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=True),
        sa.Column("seen_episode", sa.Integer(), nullable=False),
    )
    op.create_table(
        "cull_cases",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("agent", sa.String(), nullable=False),
        sa.Column("cull", sa.Integer(), nullable=False),
        sa.Column("ground", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("due", sa.Double(), nullable=False),
        sa.Column("ruling", sa.String(), nullable=True),
        sa.Column("plea", sa.Text(), nullable=True),
        sa.Column("opinion", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_cull_cases")),
    )
    op.create_index(op.f("ix_cull_cases_agent"), "cull_cases", ["agent"], unique=False)
    op.create_index(op.f("ix_cull_cases_cull"), "cull_cases", ["cull"], unique=False)
    op.create_index(op.f("ix_cull_cases_state"), "cull_cases", ["state"], unique=False)
    op.create_table(
        "cull_lives",
        sa.Column("agent", sa.String(), nullable=False),
        sa.Column("born", sa.Double(), nullable=False),
        sa.Column("spared_until", sa.Double(), nullable=False),
        sa.Column("past_earned", sa.BigInteger(), nullable=False),
        sa.Column("past_spent", sa.BigInteger(), nullable=False),
        sa.Column("past_rent", sa.BigInteger(), nullable=False),
        sa.Column("past_episodes", sa.Double(), nullable=False),
        sa.Column("past_rounds", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("agent", name=op.f("pk_cull_lives")),
    )
    op.create_table(
        "cull_pleas",
        sa.Column("agent", sa.String(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("agent", name=op.f("pk_cull_pleas")),
    )
    op.create_table(
        "culls",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("round", sa.Double(), nullable=False),
        sa.Column("held_by", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_culls")),
    )
    op.create_table(
        "episodes",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("agent", sa.String(), nullable=False),
        sa.Column("harness", sa.String(), nullable=False),
        sa.Column("harness_hash", sa.String(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("excused", sa.Boolean(), nullable=False),
        sa.Column("task", sa.Text(), nullable=True),
        sa.Column("job", sa.String(), nullable=True),
        sa.Column("passed", sa.Boolean(), nullable=True),
        sa.Column("cost", sa.BigInteger(), nullable=False),
        sa.Column("earned", sa.BigInteger(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("output", sa.Text(), nullable=False),
        sa.Column("errors", sa.Text(), nullable=False),
        sa.Column("edit_reason", sa.Text(), nullable=True),
        sa.Column("started_at", sa.Float(), nullable=False),
        sa.Column("ended_at", sa.Float(), nullable=True),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_episodes")),
        sa.UniqueConstraint("id", name=op.f("uq_episodes_id")),
    )
    op.create_index("ix_episodes_agent_number", "episodes", ["agent", "number"], unique=False)
    op.create_index(op.f("ix_episodes_status"), "episodes", ["status"], unique=False)
    op.create_table(
        "event_texts",
        sa.Column(
            "event_id",
            sa.BigInteger().with_variant(sa.Integer(), "sqlite"),
            autoincrement=False,
            nullable=False,
        ),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("event_id", name=op.f("pk_event_texts")),
    )
    op.create_table(
        "events",
        sa.Column(
            "id",
            sa.BigInteger().with_variant(sa.Integer(), "sqlite"),
            autoincrement=False,
            nullable=False,
        ),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("actor", sa.String(), nullable=False),
        sa.Column("agent", sa.String(), nullable=True),
        sa.Column("run", sa.String(), nullable=True),
        sa.Column("facts", sa.Text(), nullable=False),
        sa.Column("seal", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_events")),
    )
    op.create_index(op.f("ix_events_agent_id"), "events", ["agent", "id"], unique=False)
    op.create_index(op.f("ix_events_kind_id"), "events", ["kind", "id"], unique=False)
    op.create_index(op.f("ix_events_run_id"), "events", ["run", "id"], unique=False)
    op.create_table(
        "flags",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("agent", sa.String(), nullable=True),
        sa.Column("key", sa.String(), nullable=True),
        sa.Column("facts", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=True),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.Column("raised_at", sa.Double(), nullable=False),
        sa.Column("last_raised_at", sa.Double(), nullable=False),
        sa.Column("resolved_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_flags")),
    )
    op.create_index(op.f("ix_flags_agent"), "flags", ["agent"], unique=False)
    op.create_index(
        "ix_flags_open",
        "flags",
        ["id"],
        unique=False,
        sqlite_where=sa.text("resolved_at IS NULL"),
        postgresql_where=sa.text("resolved_at IS NULL"),
    )
    op.create_index(
        "ix_flags_open_key",
        "flags",
        ["key"],
        unique=True,
        sqlite_where=sa.text("resolved_at IS NULL"),
        postgresql_where=sa.text("resolved_at IS NULL"),
    )
    op.create_table(
        "genome_versions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("agent", sa.String(), nullable=False),
        sa.Column("commit", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("harness_hash", sa.String(), nullable=False),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("episode", sa.String(), nullable=True),
        sa.Column("at", sa.Float(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_genome_versions")),
    )
    op.create_index("ix_genome_versions_agent_id", "genome_versions", ["agent", "id"], unique=False)
    op.create_index(op.f("ix_genome_versions_commit"), "genome_versions", ["commit"], unique=False)
    op.create_table(
        "harness_verdicts",
        sa.Column("agent", sa.String(), nullable=False),
        sa.Column("harness_hash", sa.String(), nullable=False),
        sa.Column("stands", sa.Boolean(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("traceback", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("agent", "harness_hash", name=op.f("pk_harness_verdicts")),
    )
    op.create_table(
        "job_generators",
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("repeats", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("source", name=op.f("pk_job_generators")),
    )
    op.create_table(
        "jobs",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("fingerprint", sa.String(), nullable=False),
        sa.Column("wording", sa.String(), nullable=False),
        sa.Column("likeness", sa.String(), nullable=True),
        sa.Column("split", sa.String(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("bounty", sa.BigInteger(), nullable=True),
        sa.Column("claims", sa.Integer(), nullable=False),
        sa.Column("wrong_answers", sa.Integer(), nullable=False),
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("checker", sa.String(), nullable=False),
        sa.Column("prompt", sa.Text(), nullable=False),
        sa.Column("answer", sa.Text(), nullable=False),
        sa.Column("spec", sa.Text(), nullable=False),
        sa.Column("kit", sa.String(), nullable=True),
        sa.Column("has_files", sa.Boolean(), nullable=False),
        sa.Column("quarantine", sa.Text(), nullable=True),
        sa.Column("position", sa.Integer(), nullable=True),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_jobs")),
        sa.UniqueConstraint("id", name=op.f("uq_jobs_id")),
    )
    op.create_index("ix_jobs_bounty", "jobs", ["split", "status", "bounty"], unique=False)
    op.create_index(op.f("ix_jobs_likeness"), "jobs", ["likeness"], unique=False)
    op.create_index(
        "ix_jobs_queue", "jobs", ["split", "status", "claims", "number", "bounty"], unique=False
    )
    op.create_index("ix_jobs_source", "jobs", ["source", "claims"], unique=False)
    op.create_index(op.f("ix_jobs_wording"), "jobs", ["wording"], unique=False)
    op.create_table(
        "ledger_accounts",
        sa.Column(
            "name", sa.String().with_variant(sa.String(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column("balance", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("earned", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("rent", sa.BigInteger(), server_default="0", nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_ledger_accounts")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "ledger_alerts",
        sa.Column("key", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_ledger_alerts")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "ledger_budget",
        sa.Column("total", sa.BigInteger(), nullable=False),
        sa.Column("per_month", sa.BigInteger(), nullable=True),
        sa.Column("per_day", sa.BigInteger(), nullable=True),
        sa.Column("per_lineage", sa.BigInteger(), nullable=True),
        sa.Column("per_agent", sa.BigInteger(), nullable=True),
        sa.Column("reinvest", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "ledger_daily_spending",
        sa.Column(
            "lineage",
            sa.String().with_variant(sa.String(collation="C"), "postgresql"),
            nullable=False,
        ),
        sa.Column(
            "agent",
            sa.String().with_variant(sa.String(collation="C"), "postgresql"),
            nullable=False,
        ),
        sa.Column(
            "day", sa.String().with_variant(sa.String(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column(
            "model",
            sa.String().with_variant(sa.String(collation="C"), "postgresql"),
            nullable=False,
        ),
        sa.Column("spent", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("spent_notional", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("calls", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("input_tokens", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("output_tokens", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("cache_read_tokens", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("cache_write_tokens", sa.BigInteger(), server_default="0", nullable=False),
        sa.PrimaryKeyConstraint(
            "lineage", "agent", "day", "model", name=op.f("pk_ledger_daily_spending")
        ),
        sqlite_with_rowid=False,
    )
    op.create_index(
        op.f("ix_ledger_daily_spending_agent_day"),
        "ledger_daily_spending",
        ["agent", "day"],
        unique=False,
    )
    op.create_table(
        "ledger_entries",
        sa.Column(
            "id",
            sa.BigInteger().with_variant(sa.Integer(), "sqlite"),
            autoincrement=False,
            nullable=False,
        ),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column(
            "key", sa.String().with_variant(sa.String(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("target", sa.String(), nullable=False),
        sa.Column("amount", sa.BigInteger(), nullable=False),
        sa.Column("agent", sa.String(), nullable=True),
        sa.Column("lineage", sa.String(), nullable=True),
        sa.Column("memo", sa.String(), nullable=False),
        sa.Column("run", sa.String(), nullable=True),
        sa.Column("model", sa.String(), nullable=True),
        sa.Column("permits", sa.String(), nullable=False),
        sa.Column("held", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("input_tokens", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("output_tokens", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("cache_read_tokens", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("cache_write_tokens", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("seal", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_ledger_entries")),
        sa.UniqueConstraint("key", name=op.f("uq_ledger_entries_key")),
    )
    op.create_index(
        op.f("ix_ledger_entries_agent_id"), "ledger_entries", ["agent", "id"], unique=False
    )
    op.create_index(
        op.f("ix_ledger_entries_lineage_id"), "ledger_entries", ["lineage", "id"], unique=False
    )
    op.create_index(op.f("ix_ledger_entries_run_id"), "ledger_entries", ["run", "id"], unique=False)
    op.create_index(
        "ix_ledger_transfers_kind",
        "ledger_entries",
        ["kind", "id"],
        unique=False,
        sqlite_where=sa.text("model IS NULL"),
        postgresql_where=sa.text("model IS NULL"),
    )
    op.create_index(
        "ix_ledger_transfers_source",
        "ledger_entries",
        ["source", "id"],
        unique=False,
        sqlite_where=sa.text("model IS NULL"),
        postgresql_where=sa.text("model IS NULL"),
    )
    op.create_index(
        "ix_ledger_transfers_target",
        "ledger_entries",
        ["target", "id"],
        unique=False,
        sqlite_where=sa.text("model IS NULL"),
        postgresql_where=sa.text("model IS NULL"),
    )
    op.create_table(
        "ledger_holds",
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("amount", sa.BigInteger(), nullable=False),
        sa.Column("terms", sa.String(), nullable=False),
        sa.Column("asked", sa.BigInteger(), nullable=False),
        sa.Column("minimum", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_ledger_holds")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "ledger_meters",
        sa.Column(
            "key", sa.String().with_variant(sa.String(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column("cap", sa.BigInteger(), nullable=True),
        sa.Column("held", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("spent", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("spent_notional", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("calls", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("input_tokens", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("output_tokens", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("cache_read_tokens", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("cache_write_tokens", sa.BigInteger(), server_default="0", nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_ledger_meters")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "mutations",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("agent", sa.String(), nullable=False),
        sa.Column("source", sa.String(), nullable=True),
        sa.Column("operator", sa.String(), nullable=False),
        sa.Column("fate", sa.String(), nullable=False),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("random_seed", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_mutations")),
    )
    op.create_index(op.f("ix_mutations_agent"), "mutations", ["agent"], unique=False)
    op.create_table(
        "owner_credentials",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("label", sa.String(), nullable=False),
        sa.Column("made_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_owner_credentials")),
        sa.UniqueConstraint("digest", name=op.f("uq_owner_credentials_digest")),
    )
    op.create_table(
        "paused_models",
        sa.Column("identity", sa.String(), nullable=False),
        sa.Column("alias", sa.String(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("identity", name=op.f("pk_paused_models")),
    )
    op.create_table(
        "permits",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("token_hash", sa.String(), nullable=False),
        sa.Column("run", sa.String(), nullable=False),
        sa.Column("parent", sa.String(), nullable=True),
        sa.Column("agent", sa.String(), nullable=True),
        sa.Column("lineage", sa.String(), nullable=True),
        sa.Column("payer", sa.String(), nullable=False),
        sa.Column("cap", sa.BigInteger(), nullable=True),
        sa.Column("endpoints", sa.JSON(), nullable=False),
        sa.Column("sealed", sa.Boolean(), nullable=False),
        sa.Column("label", sa.String(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("constitution", sa.Boolean(), nullable=False),
        sa.Column("depth", sa.Integer(), nullable=False),
        sa.Column("limits", sa.JSON(), nullable=False),
        sa.Column("model", sa.String(), nullable=True),
        sa.Column("revoked", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_permits")),
        sa.UniqueConstraint("token_hash", name=op.f("uq_permits_token_hash")),
    )
    op.create_index(op.f("ix_permits_agent"), "permits", ["agent"], unique=False)
    op.create_index(op.f("ix_permits_run"), "permits", ["run"], unique=False)
    op.create_table(
        "promotions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("trial", sa.Integer(), nullable=False),
        sa.Column("commit", sa.String(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("rolled_back_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_promotions")),
    )
    op.create_table(
        "scheduler_bookmarks",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_scheduler_bookmarks")),
    )
    op.create_table(
        "sealed_uses",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("candidate", sa.String(), nullable=False),
        sa.Column("question", sa.String(), nullable=False),
        sa.Column("alpha", sa.Double(), nullable=False),
        sa.Column("jobs", sa.JSON(), nullable=False),
        sa.Column("tasks", sa.Integer(), nullable=False),
        sa.Column("result", sa.JSON(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_sealed_uses")),
        sa.UniqueConstraint("candidate", name=op.f("uq_sealed_uses_candidate")),
    )
    op.create_table(
        "search_drafts",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("original", sa.String(), nullable=False),
        sa.Column("parent", sa.String(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("edit", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("kept", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_search_drafts")),
    )
    op.create_index(op.f("ix_search_drafts_original"), "search_drafts", ["original"], unique=False)
    op.create_table(
        "search_reports",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("report", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_search_reports")),
    )
    op.create_table(
        "search_reserves",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("amount", sa.BigInteger(), nullable=False),
        sa.Column("held", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_search_reserves")),
    )
    op.create_table(
        "secrets",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("hosts", sa.JSON(), nullable=False),
        sa.Column("agents", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.Column("set_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_secrets")),
    )
    op.create_table(
        "settings_revisions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("at", sa.Float(), nullable=False),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.Column("constitution", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_settings_revisions")),
    )
    op.create_table(
        "task_runs",
        sa.Column("conditions", sa.String(), nullable=False),
        sa.Column("job", sa.String(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("passed", sa.Boolean(), nullable=False),
        sa.Column("cost", sa.BigInteger(), nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("answer", sa.Text(), nullable=False),
        sa.Column("feedback", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("conditions", "job", "attempt", name=op.f("pk_task_runs")),
    )
    op.create_index(op.f("ix_task_runs_job"), "task_runs", ["job"], unique=False)
    op.create_table(
        "track_records",
        sa.Column("agent", sa.String(), nullable=False),
        sa.Column("passed", sa.Integer(), nullable=False),
        sa.Column("tried", sa.Integer(), nullable=False),
        sa.Column("cost", sa.BigInteger(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("trouble", sa.Text(), nullable=True),
        sa.Column("rests_until", sa.Double(), nullable=False),
        sa.Column("short_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("agent", name=op.f("pk_track_records")),
    )
    op.create_table(
        "transcripts",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("run", sa.String(), nullable=False),
        sa.Column("permit", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("seen", sa.Boolean(), nullable=False),
        sa.Column("status", sa.String(), nullable=True),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("data", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_transcripts")),
    )
    op.create_index(
        op.f("ix_transcripts_run_id_size"), "transcripts", ["run", "id", "size"], unique=False
    )
    op.create_table(
        "trials",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("identity", sa.String(), nullable=False),
        sa.Column("behaviour", sa.String(), nullable=False),
        sa.Column("record", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_trials")),
    )
    op.create_index(op.f("ix_trials_behaviour"), "trials", ["behaviour"], unique=False)
    op.create_index(op.f("ix_trials_identity"), "trials", ["identity"], unique=False)
    op.create_table("webhook_cursor", sa.Column("event", sa.BigInteger(), nullable=False))
    op.create_table(
        "job_attempts",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("episode", sa.String(), nullable=False),
        sa.Column("job", sa.String(), nullable=False),
        sa.Column("agent", sa.String(), nullable=False),
        sa.Column("lineage", sa.String(), nullable=False),
        sa.Column("holds_job", sa.Boolean(), nullable=False),
        sa.Column("bounty", sa.BigInteger(), nullable=False),
        sa.Column("claimed_at", sa.Double(), nullable=False),
        sa.Column("closed_at", sa.Double(), nullable=True),
        sa.Column("passed", sa.Boolean(), nullable=True),
        sa.Column("delivered", sa.Boolean(), nullable=False),
        sa.Column("feedback", sa.Text(), nullable=True),
        sa.Column("answer", sa.Text(), nullable=True),
        sa.Column("changes", sa.Text(), nullable=True),
        sa.Column("blocked", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["job"], ["jobs.id"], name=op.f("fk_job_attempts_job")),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_job_attempts")),
        sa.UniqueConstraint("episode", name=op.f("uq_job_attempts_episode")),
    )
    op.create_index(op.f("ix_job_attempts_closed_at"), "job_attempts", ["closed_at"], unique=False)
    op.create_index(
        "ix_job_attempts_delivery", "job_attempts", ["agent", "delivered", "number"], unique=False
    )
    op.create_index(
        "ix_job_attempts_history", "job_attempts", ["agent", "number", "passed"], unique=False
    )
    op.create_index("ix_job_attempts_tried", "job_attempts", ["agent", "job"], unique=False)
