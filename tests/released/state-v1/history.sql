PRAGMA user_version = 1;
CREATE TABLE runs (
  job TEXT NOT NULL, user TEXT NOT NULL, team TEXT NOT NULL, queue TEXT NOT NULL,
  priority INTEGER NOT NULL, submitted_ms INTEGER NOT NULL, started_ms INTEGER NOT NULL,
  ended_ms INTEGER NOT NULL, milli_gpus INTEGER NOT NULL, milli_cpus INTEGER NOT NULL,
  memory_bytes INTEGER NOT NULL, time_limit_ms INTEGER, checkpoint_ms INTEGER,
  nodes INTEGER NOT NULL, node_list TEXT NOT NULL, speed REAL NOT NULL, joules REAL NOT NULL,
  outcome TEXT NOT NULL, UNIQUE (submitted_ms, job, started_ms) ON CONFLICT REPLACE) STRICT;
CREATE INDEX runs_by_end ON runs (ended_ms);
CREATE TABLE actions (
  at_ms INTEGER NOT NULL, kind TEXT NOT NULL, subject TEXT NOT NULL, reason TEXT NOT NULL) STRICT;
CREATE INDEX actions_by_time ON actions (at_ms);
INSERT INTO runs VALUES ('research/train', 'research', 'vision', 'long', 5, 1767225600000,
  1767225660000, 1767229260000, 16000, 64000, 1073741824, 7200000, 600000, 2, 'gpu-[1-2]', 0.95,
  36000000.0, 'preempted');
INSERT INTO actions VALUES (1767229215000, 'evict', 'research/train', 'for a higher priority');
