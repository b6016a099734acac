CREATE TABLE kimo_challenges (
	id INTEGER NOT NULL,
	template VARCHAR(253) NOT NULL,
	extend_minutes INTEGER NOT NULL,
	stop_on_solve BOOLEAN NOT NULL,
	manifest_value INTEGER,
	PRIMARY KEY (id),
	FOREIGN KEY(id) REFERENCES challenges (id) ON DELETE CASCADE
);
INSERT INTO "kimo_challenges" VALUES(1,'notes',15,1,100);
CREATE TABLE kimo_events (
	id INTEGER NOT NULL,
	event_id VARCHAR(128) NOT NULL,
	received BIGINT NOT NULL,
	namespace VARCHAR(63) NOT NULL,
	instance VARCHAR(253) NOT NULL,
	template VARCHAR(253) NOT NULL,
	team VARCHAR(256) NOT NULL,
	player VARCHAR(256),
	type VARCHAR(64),
	reason VARCHAR(128),
	warn_until BIGINT,
	PRIMARY KEY (id),
	UNIQUE (event_id)
);
INSERT INTO "kimo_events" VALUES(1,'evt_1',1803924000,'ctf','notes-team-7','notes','team-7-6b2ec1a0','user-12-6b2ec0f4','instance.expiring','DeadlineNear',1803924060);
CREATE TABLE kimo_settings (
	id INTEGER NOT NULL,
	url TEXT,
	api_key TEXT,
	events_url TEXT,
	events_secret TEXT,
	events_api_url TEXT,
	events_since BIGINT,
	PRIMARY KEY (id)
);
INSERT INTO "kimo_settings" VALUES(1,'http://kimo-api.kimo-system.svc','gAAAAABrNCcEnvfSiSAwRgNdJbTjQq0J3sCupCUnIZjB7q2S04bMHLqgp74gg6AUOWIfuLXsCI3ps-4XKIJ0p97an0KU43ezUQ==','https://ctfd.example.org/plugins/kimo/events','gAAAAABrNCcEkJSgi2yR3Oc713fhSY2oVlnRTv5CbTcBZwXykJaz8osbtoOoXqXsGiDsZFarPqdHiw9GZLq__hcsn40-UX25GHYEyh5Wt1eHKD1JQpyjt80=','http://kimo-api.kimo-system.svc',1803924000);
CREATE TABLE kimo_shared_flags (
	id INTEGER NOT NULL,
	at BIGINT NOT NULL,
	challenge_id INTEGER,
	team VARCHAR(256) NOT NULL,
	player VARCHAR(256) NOT NULL,
	owner VARCHAR(256) NOT NULL,
	challenge_name TEXT,
	team_name TEXT,
	player_name TEXT,
	owner_name TEXT,
	PRIMARY KEY (id),
	FOREIGN KEY(challenge_id) REFERENCES challenges (id) ON DELETE CASCADE
);
INSERT INTO "kimo_shared_flags" VALUES(1,1803924000,1,'team-7-6b2ec1a0','user-12-6b2ec0f4','team-9-6b2ec2b7','Notes','Red','al','Blue');
CREATE INDEX ix_kimo_events_team ON kimo_events (team);
CREATE INDEX ix_kimo_events_received ON kimo_events (received);
CREATE INDEX ix_kimo_events_warn_until ON kimo_events (warn_until);
