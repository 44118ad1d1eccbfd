-- Written by radiomap 0.3.0. Its one key, made for this file alone, is rm_c7392165e6474f97747ee845b7b4dc67924bdb6c
BEGIN TRANSACTION;
CREATE TABLE access_point_locations (
	site_id INTEGER NOT NULL, 
	access_point TEXT NOT NULL, 
	x DOUBLE, 
	y DOUBLE, 
	latitude DOUBLE, 
	longitude DOUBLE, 
	building TEXT, 
	floor TEXT, 
	room TEXT, 
	CONSTRAINT pk_access_point_locations PRIMARY KEY (site_id, access_point), 
	CONSTRAINT fk_access_point_locations_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "access_point_locations" VALUES(1,'rx:door',1.0,2.0,NULL,NULL,'house','1',NULL);
INSERT INTO "access_point_locations" VALUES(1,'wap8',NULL,NULL,NULL,NULL,NULL,NULL,'shed');
CREATE TABLE access_point_rules (
	site_id INTEGER NOT NULL, 
	access_point TEXT NOT NULL, 
	replaces TEXT, 
	CONSTRAINT pk_access_point_rules PRIMARY KEY (site_id, access_point), 
	CONSTRAINT fk_access_point_rules_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "access_point_rules" VALUES(1,'hotspot',NULL);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0015');
CREATE TABLE area_changes (
	site_id INTEGER NOT NULL, 
	revision BIGINT NOT NULL, 
	changed_at DOUBLE NOT NULL, 
	mapping BLOB NOT NULL, 
	CONSTRAINT pk_area_changes PRIMARY KEY (site_id, revision), 
	CONSTRAINT fk_area_changes_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "area_changes" VALUES(1,3,1799347730.5858197,X'919294A4726F6F6DA46C6F6674C0C0C0');
INSERT INTO "area_changes" VALUES(1,4,1799347730.6209633,X'919294A4726F6F6DA36C6162C0C094A4726F6F6DA54C61626F72C0C0');
CREATE TABLE audit_log (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	at DOUBLE NOT NULL, 
	key_id TEXT, 
	key_name TEXT, 
	action TEXT NOT NULL, 
	site TEXT, 
	target TEXT, 
	device_key TEXT
);
INSERT INTO "audit_log" VALUES(1,1799347730.4319921,'environment','RADIOMAP_ADMIN_KEY','put_site','clinic',NULL,NULL);
INSERT INTO "audit_log" VALUES(2,1799347730.4744339,'environment','RADIOMAP_ADMIN_KEY','post_scans','clinic',NULL,NULL);
INSERT INTO "audit_log" VALUES(3,1799347730.5226829,'environment','RADIOMAP_ADMIN_KEY','import_file','clinic','3c2a6ee73f3c',NULL);
INSERT INTO "audit_log" VALUES(4,1799347730.5592189,'environment','RADIOMAP_ADMIN_KEY','delete_scans','clinic',NULL,NULL);
INSERT INTO "audit_log" VALUES(5,1799347730.604424,'environment','RADIOMAP_ADMIN_KEY','relabel_scans','clinic',NULL,NULL);
INSERT INTO "audit_log" VALUES(6,1799347730.633848,'environment','RADIOMAP_ADMIN_KEY','post_walk','clinic',NULL,NULL);
INSERT INTO "audit_log" VALUES(7,1799347730.653641,'environment','RADIOMAP_ADMIN_KEY','put_rule','clinic','hotspot',NULL);
INSERT INTO "audit_log" VALUES(8,1799347730.6760781,'environment','RADIOMAP_ADMIN_KEY','put_access_point_locations','clinic',NULL,NULL);
INSERT INTO "audit_log" VALUES(9,1799347730.6975901,'environment','RADIOMAP_ADMIN_KEY','put_zones','clinic',NULL,NULL);
INSERT INTO "audit_log" VALUES(10,1799347730.738183,'environment','RADIOMAP_ADMIN_KEY','upload_plan','clinic','1',NULL);
INSERT INTO "audit_log" VALUES(11,1799347730.7843831,'environment','RADIOMAP_ADMIN_KEY','create_webhook','clinic','c2fd495f7fcc9e6c',NULL);
INSERT INTO "audit_log" VALUES(12,1799347730.8166449,'environment','RADIOMAP_ADMIN_KEY','register_device','clinic','pump-7','pump-7');
INSERT INTO "audit_log" VALUES(13,1799347730.8702869,'environment','RADIOMAP_ADMIN_KEY','create_key','clinic','2b5bdd6a18a8',NULL);
INSERT INTO "audit_log" VALUES(14,1799347731.2371161,'environment','RADIOMAP_ADMIN_KEY','list_scans','clinic',NULL,NULL);
INSERT INTO "audit_log" VALUES(15,1799347731.335017,'environment','RADIOMAP_ADMIN_KEY','list_receivers','clinic',NULL,NULL);
INSERT INTO "audit_log" VALUES(16,1799347731.365092,'environment','RADIOMAP_ADMIN_KEY','list_devices','clinic',NULL,NULL);
INSERT INTO "audit_log" VALUES(17,1799347731.385252,'environment','RADIOMAP_ADMIN_KEY','list_events','clinic',NULL,NULL);
INSERT INTO "audit_log" VALUES(18,1799347731.4121971,'environment','RADIOMAP_ADMIN_KEY','list_visits','clinic',NULL,NULL);
INSERT INTO "audit_log" VALUES(19,1799347731.4384639,'environment','RADIOMAP_ADMIN_KEY','get_site_history','clinic',NULL,NULL);
INSERT INTO "audit_log" VALUES(20,1799347731.477936,'environment','RADIOMAP_ADMIN_KEY','export_scans','clinic','site',NULL);
CREATE TABLE captures (
	id TEXT NOT NULL, 
	site_id INTEGER NOT NULL, 
	device TEXT NOT NULL, 
	location JSON NOT NULL, 
	survey TEXT NOT NULL, 
	started_at DOUBLE NOT NULL, 
	ends_at DOUBLE NOT NULL, clock_lag_s DOUBLE, 
	CONSTRAINT pk_captures PRIMARY KEY (id), 
	CONSTRAINT fk_captures_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
CREATE TABLE changes (
	id INTEGER NOT NULL, 
	keys BIGINT NOT NULL, 
	CONSTRAINT pk_changes PRIMARY KEY (id)
);
INSERT INTO "changes" VALUES(1,1);
CREATE TABLE collected_scans (
	capture_id TEXT NOT NULL, 
	readings_id TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	scan JSON NOT NULL, 
	CONSTRAINT pk_collected_scans PRIMARY KEY (capture_id, readings_id), 
	CONSTRAINT fk_collected_scans_capture_id FOREIGN KEY(capture_id) REFERENCES captures (id) ON DELETE CASCADE
);
CREATE TABLE deleted_sites (
	slug TEXT NOT NULL, 
	revision BIGINT NOT NULL, 
	CONSTRAINT pk_deleted_sites PRIMARY KEY (slug)
);
CREATE TABLE device_attributes (
	site_id INTEGER NOT NULL, 
	device_key TEXT NOT NULL, 
	name_key TEXT NOT NULL, 
	value_key TEXT NOT NULL, 
	CONSTRAINT pk_device_attributes PRIMARY KEY (site_id, device_key, name_key), 
	CONSTRAINT fk_device_attributes_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "device_attributes" VALUES(1,'pump-7','type','pump');
CREATE TABLE devices (
	site_id INTEGER NOT NULL, 
	device_key TEXT NOT NULL, 
	device TEXT NOT NULL, 
	key_id TEXT NOT NULL, 
	sequence BIGINT NOT NULL, 
	measured_at DOUBLE NOT NULL, 
	fixed_at DOUBLE NOT NULL, 
	heard_at DOUBLE NOT NULL, 
	present BOOLEAN NOT NULL, 
	building_key TEXT, 
	floor_key TEXT, 
	room_key TEXT, 
	position TEXT NOT NULL, 
	state BLOB, 
	CONSTRAINT pk_devices PRIMARY KEY (site_id, device_key), 
	CONSTRAINT fk_devices_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "devices" VALUES(1,'pump-7','pump-7','(registered)',4,0.0,0.0,1799347730.8241098,0,NULL,NULL,NULL,'{}',NULL);
INSERT INTO "devices" VALUES(1,'cart','cart','2b5bdd6a18a8',11,1799347726.8860409,1799347731.2069428,1799347731.2069428,1,'house','1','study','{"x":9.7411,"y":2.0,"floor":"1","building":"house","room":"study","accuracy_m":4.57,"accuracy95_m":9.26,"floor_confidence":0.993,"room_confidence":0.992,"revision":9}',X'88A474696D65CB41DACFF783B8B4E5A874696D656C696E6596CB41DACFF783B8B4E5CB0000000000000000C0CB0000000000000000C438757DCD7AA725DE745B5CB7130521656323024C6AC226C4045B59A2EDD43D261ACB21CCE7E192126FAD566FCC23C4521FBC32B57AFC78B5C7C400AB636C6F636B5F6C61675F73CB4011489A80000000A5747261636BDC0011CB41DACFF783B8B4E5CB41DACFF783B8B4E5A5686F757365A131A57374756479CB4014000000000000CB400B333333333333CB40237B76C63B7311CB3FFFFFFFFFFFFFFFCB4012468F170671F2CB401243D35C975578C2C4C0A5EC7F3F746BBD393180F59D3C64644184F50540B44034C0A3EF8B3F936FA9A39C3C6E983EB5EE3F3EFB5BBED1B83E3EF5106EA2539C0A199648A397B8EA763F29C3773920879CBFE1DECA23F8704E41000000002FEF3AC00000803F00000000000000000AD7233B000000001AE7843EB7D8BCA2452DEA1F000000007694773F29C3773820879CBFE1DECA23F8704E41000000002FEF3AC00000000000000000000000000000803F000000001AE7843EB7D8BCA2452DEA1F000000007694773FCB3FEFC8929E249E1BCB3FEFBF3C9B4DF62F01A6737572766579A56672616D65D9374F726967696E286C617469747564653D35322E352C206C6F6E6769747564653D31332E342C20726F746174696F6E5F6465673D302E3029A57374617973939394A473697465A6636C696E6963C0C0CF0006647F4A573D7ACB41DACFF78238B4E59394A5666C6F6F72A131A131A5686F757365CF0006647F4A573D7BCB41DACFF78238B4E59394A4726F6F6DA57374756479A131A5686F757365CF0006647F4A5814F8CB41DACFF782F8B4E5B172656164696E67735F636865636B73756DCF01E8717892DF4164AA7363616E5F6167655F73CB0000000000000000');
CREATE TABLE dismissed_suspects (
	scan_row INTEGER NOT NULL, 
	location TEXT NOT NULL, 
	CONSTRAINT pk_dismissed_suspects PRIMARY KEY (scan_row), 
	CONSTRAINT fk_dismissed_suspects_scan_row FOREIGN KEY(scan_row) REFERENCES scans ("row") ON DELETE CASCADE
);
CREATE TABLE erasures (
	site_id INTEGER NOT NULL, 
	device_hash BLOB NOT NULL, 
	erased_at DOUBLE NOT NULL, sequence BIGINT DEFAULT '0' NOT NULL, 
	CONSTRAINT pk_erasures PRIMARY KEY (site_id, device_hash), 
	CONSTRAINT fk_erasures_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
CREATE TABLE event_cursors (
	site_id INTEGER NOT NULL, 
	reader TEXT NOT NULL, 
	event_id BIGINT NOT NULL, 
	CONSTRAINT pk_event_cursors PRIMARY KEY (site_id, reader), 
	CONSTRAINT fk_event_cursors_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "event_cursors" VALUES(1,'webhook:c2fd495f7fcc9e6c',1799347731186798);
CREATE TABLE events (
	site_id INTEGER NOT NULL, 
	id BIGINT NOT NULL, 
	device_key TEXT NOT NULL, 
	name_key TEXT NOT NULL, 
	device TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	floor TEXT, 
	building TEXT, 
	type TEXT NOT NULL, 
	at DOUBLE NOT NULL, reason TEXT, 
	CONSTRAINT pk_events PRIMARY KEY (site_id, id), 
	CONSTRAINT fk_events_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "events" VALUES(1,1799347731119482,'cart','clinic','cart','site','clinic',NULL,NULL,'enter',1799347720.8860409,NULL);
INSERT INTO "events" VALUES(1,1799347731119483,'cart','1','cart','floor','1','1','house','enter',1799347720.8860409,NULL);
INSERT INTO "events" VALUES(1,1799347731119484,'cart','kitchen','cart','room','kitchen','1','house','enter',1799347720.8860409,NULL);
INSERT INTO "events" VALUES(1,1799347731119485,'cart','küche','cart','zone','Küche','1',NULL,'enter',1799347720.8860409,NULL);
INSERT INTO "events" VALUES(1,1799347731174647,'cart','kitchen','cart','room','kitchen','1','house','exit',1799347723.8860409,'moved');
INSERT INTO "events" VALUES(1,1799347731174648,'cart','study','cart','room','study','1','house','enter',1799347723.8860409,NULL);
INSERT INTO "events" VALUES(1,1799347731186798,'cart','küche','cart','zone','Küche','1',NULL,'exit',1799347724.8860409,'moved');
CREATE TABLE fix_sequences (
	site_id INTEGER NOT NULL, 
	sequence BIGINT NOT NULL, last_event BIGINT DEFAULT '0' NOT NULL, last_erased_at DOUBLE DEFAULT '0' NOT NULL, area_revision BIGINT DEFAULT '0' NOT NULL, 
	CONSTRAINT pk_fix_sequences PRIMARY KEY (site_id), 
	CONSTRAINT fk_fix_sequences_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "fix_sequences" VALUES(1,12,1799347731186798,0.0,4);
CREATE TABLE floor_levels (
	site_id INTEGER NOT NULL, 
	building TEXT NOT NULL, 
	floor TEXT NOT NULL, 
	level DOUBLE NOT NULL, 
	CONSTRAINT pk_floor_levels PRIMARY KEY (site_id, building, floor), 
	CONSTRAINT fk_floor_levels_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
CREATE TABLE history (
	site_id INTEGER NOT NULL, 
	device_key TEXT NOT NULL, 
	measured_at DOUBLE NOT NULL, 
	device TEXT NOT NULL, 
	x DOUBLE, 
	y DOUBLE, 
	floor TEXT, 
	building TEXT, 
	room TEXT, 
	latitude DOUBLE, 
	longitude DOUBLE, 
	accuracy_m DOUBLE, 
	accuracy95_m DOUBLE, 
	floor_confidence DOUBLE, 
	room_confidence DOUBLE, 
	zone_names TEXT, 
	zone_confidences BLOB, 
	revision BIGINT NOT NULL, source TEXT DEFAULT 'survey' NOT NULL, 
	CONSTRAINT pk_history PRIMARY KEY (site_id, device_key, measured_at), 
	CONSTRAINT fk_history_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "history" VALUES(1,'cart',1799347720.8860409,'cart',0.0,2.0,'1','house','kitchen',NULL,NULL,4.57,9.73,0.994,0.992,'Küche',X'2B8716D9CEF7EF3F',9,'survey');
INSERT INTO "history" VALUES(1,'cart',1799347721.8860409,'cart',0.0,2.0,'1','house','kitchen',NULL,NULL,4.65,9.44,0.994,0.992,'Küche',X'2B8716D9CEF7EF3F',9,'survey');
INSERT INTO "history" VALUES(1,'cart',1799347722.8860409,'cart',0.0,2.0,'1','house','kitchen',NULL,NULL,4.58,9.28,0.994,0.992,'Küche',X'2B8716D9CEF7EF3F',9,'survey');
INSERT INTO "history" VALUES(1,'cart',1799347723.8860409,'cart',2.8231,2.0,'1','house','study',NULL,NULL,4.76,9.65,0.993,0.992,NULL,NULL,9,'survey');
INSERT INTO "history" VALUES(1,'cart',1799347724.8860409,'cart',6.8183,2.0,'1','house','study',NULL,NULL,4.66,9.45,0.993,0.992,NULL,NULL,9,'survey');
INSERT INTO "history" VALUES(1,'cart',1799347725.8860409,'cart',8.8025,2.0,'1','house','study',NULL,NULL,4.59,9.31,0.993,0.992,NULL,NULL,9,'survey');
INSERT INTO "history" VALUES(1,'cart',1799347726.8860409,'cart',9.7411,2.0,'1','house','study',NULL,NULL,4.57,9.26,0.993,0.992,NULL,NULL,9,'survey');
CREATE TABLE imports (
	site_id INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	file_name TEXT NOT NULL, 
	CONSTRAINT pk_imports PRIMARY KEY (site_id, id), 
	CONSTRAINT fk_imports_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "imports" VALUES(1,'3c2a6ee73f3c','shed.csv');
CREATE TABLE keys (
	id TEXT NOT NULL, 
	secret_hash BLOB NOT NULL, 
	name TEXT NOT NULL, 
	scopes TEXT NOT NULL, 
	site TEXT, 
	device TEXT, 
	rate_limit INTEGER, 
	created_at DOUBLE NOT NULL, expires_at DOUBLE, last_used_at DOUBLE, public_key BLOB, 
	CONSTRAINT pk_keys PRIMARY KEY (id), 
	CONSTRAINT uq_keys_secret_hash UNIQUE (secret_hash)
);
INSERT INTO "keys" VALUES('2b5bdd6a18a8',X'B889BB54EEE6BFB83D03F00A9C56015BBAAE136CFDF14403D718DEC61564FE01','test','report','clinic','cart',NULL,1799347730.8721216,7226582400.0,1799347731.2062931,X'CA0AB8C16945556780F808095BD4DD7E20F7CFAAAD731A20818D52C57F70B91D');
CREATE TABLE labels (
	site_id INTEGER NOT NULL, 
	field TEXT NOT NULL, 
	folded TEXT NOT NULL, 
	spelling TEXT NOT NULL, 
	CONSTRAINT pk_labels PRIMARY KEY (site_id, field, folded), 
	CONSTRAINT fk_labels_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "labels" VALUES(1,'building','house','house');
INSERT INTO "labels" VALUES(1,'building','annex','annex');
INSERT INTO "labels" VALUES(1,'floor','1','1');
INSERT INTO "labels" VALUES(1,'floor','2','2');
INSERT INTO "labels" VALUES(1,'room','kitchen','kitchen');
INSERT INTO "labels" VALUES(1,'room','study','study');
INSERT INTO "labels" VALUES(1,'room','attic','attic');
INSERT INTO "labels" VALUES(1,'survey','first','first');
INSERT INTO "labels" VALUES(1,'survey','second','second');
INSERT INTO "labels" VALUES(1,'device','phone','phone');
INSERT INTO "labels" VALUES(1,'device','laptop','laptop');
INSERT INTO "labels" VALUES(1,'room','shed','shed');
INSERT INTO "labels" VALUES(1,'room','labor','Labor');
INSERT INTO "labels" VALUES(1,'survey','no waypoints','no waypoints');
CREATE TABLE leases (
	name TEXT NOT NULL, 
	holder TEXT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	CONSTRAINT pk_leases PRIMARY KEY (name)
);
CREATE TABLE plans (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	site_id INTEGER NOT NULL, 
	building TEXT, 
	floor TEXT, 
	media_type TEXT NOT NULL, 
	width_px INTEGER NOT NULL, 
	height_px INTEGER NOT NULL, 
	metres_per_pixel DOUBLE NOT NULL, 
	x DOUBLE NOT NULL, 
	y DOUBLE NOT NULL, 
	image BLOB NOT NULL, rotation_deg DOUBLE DEFAULT '0' NOT NULL, 
	CONSTRAINT fk_plans_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "plans" VALUES(1,1,'house','1','image/png',200,100,0.25,0.0,0.0,X'89504E470D0A1A0A0000000D49484452000000C8000000640100000000EBFD42A60000001949444154789CEDC18100000000C3A0F9531FE00A55010040670A28000153F58ADA0000000049454E44AE426082',0.0);
CREATE TABLE receivers (
	site_id INTEGER NOT NULL, 
	receiver TEXT NOT NULL, 
	last_seen_at DOUBLE NOT NULL, 
	has_disconnected BOOLEAN NOT NULL, 
	CONSTRAINT pk_receivers PRIMARY KEY (site_id, receiver), 
	CONSTRAINT fk_receivers_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "receivers" VALUES(1,'door',1799347730.8467746,0);
CREATE TABLE registrations (
	site_id INTEGER NOT NULL, 
	device_key TEXT NOT NULL, 
	attributes TEXT NOT NULL, 
	CONSTRAINT pk_registrations PRIMARY KEY (site_id, device_key), 
	CONSTRAINT fk_registrations_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "registrations" VALUES(1,'pump-7','{"type":"pump"}');
CREATE TABLE scan_access_points (
	site_id INTEGER NOT NULL, 
	access_point TEXT NOT NULL, 
	scan_count BIGINT NOT NULL, 
	CONSTRAINT pk_scan_access_points PRIMARY KEY (site_id, access_point), 
	CONSTRAINT fk_scan_access_points_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "scan_access_points" VALUES(1,'a4:2b:8c:10:22:00',3);
INSERT INTO "scan_access_points" VALUES(1,'a4:2b:8c:10:22:01',3);
INSERT INTO "scan_access_points" VALUES(1,'a4:2b:8c:10:22:02',3);
INSERT INTO "scan_access_points" VALUES(1,'a4:2b:8c:10:22:03',3);
INSERT INTO "scan_access_points" VALUES(1,'rtt1',1);
INSERT INTO "scan_access_points" VALUES(1,'wap5',1);
INSERT INTO "scan_access_points" VALUES(1,'wap6',1);
INSERT INTO "scan_access_points" VALUES(1,'06:36:ec:6d:2e:c7',3);
INSERT INTO "scan_access_points" VALUES(1,'06:f5:d3:ef:2d:05',3);
INSERT INTO "scan_access_points" VALUES(1,'06:f8:c2:be:cf:93',2);
CREATE TABLE scan_edits (
	site_id INTEGER NOT NULL, 
	revision BIGINT NOT NULL, 
	previous_revision BIGINT NOT NULL, 
	scan_rows BLOB NOT NULL, 
	CONSTRAINT pk_scan_edits PRIMARY KEY (site_id, revision), 
	CONSTRAINT fk_scan_edits_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "scan_edits" VALUES(1,3,0,X'789C636380000000380007');
INSERT INTO "scan_edits" VALUES(1,4,3,X'789C636180000000280005');
CREATE TABLE scans (
	"row" INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	site_id INTEGER NOT NULL, 
	received_at DOUBLE NOT NULL, 
	digest BLOB NOT NULL, 
	id TEXT NOT NULL, 
	survey TEXT, 
	device TEXT, 
	measured_at DOUBLE, 
	x DOUBLE, 
	y DOUBLE, 
	latitude DOUBLE, 
	longitude DOUBLE, 
	building TEXT, 
	floor TEXT, 
	room TEXT, 
	access_points TEXT NOT NULL, 
	rssi BLOB NOT NULL, 
	ages_ms BLOB, 
	frequencies BLOB, revision BIGINT DEFAULT '0' NOT NULL, import_id TEXT, distances_m BLOB, steps BLOB, readings_checksum INTEGER, 
	CONSTRAINT fk_scans_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE, 
	CONSTRAINT uq_scans_id_site_id UNIQUE (id, site_id)
);
INSERT INTO "scans" VALUES(1,1,1799347730.4862757,X'BDB9CE59AC07F30A49363B6BF2A80476','kitchen','first','phone',1767261600.0,0.0,2.0,NULL,NULL,'house','1','kitchen','a4:2b:8c:10:22:00
a4:2b:8c:10:22:01
a4:2b:8c:10:22:02
a4:2b:8c:10:22:03',X'00000000000044C00000000000004FC00000000000C052C000000000000056C0',NULL,NULL,1,NULL,NULL,NULL,1083879765);
INSERT INTO "scans" VALUES(2,1,1799347730.4862757,X'052E3866F4355A9C51000D2632B8DD27','study','first','laptop',1767348000.0,10.0,2.0,NULL,NULL,'house','1','study','a4:2b:8c:10:22:00
a4:2b:8c:10:22:01
a4:2b:8c:10:22:02
a4:2b:8c:10:22:03',X'00000000000052C000000000000045C00000000000004EC000000000000054C0',NULL,NULL,1,NULL,NULL,NULL,1524605921);
INSERT INTO "scans" VALUES(3,1,1799347730.4862757,X'8AD6C629970AE255FA6666665980DE75','attic','second','laptop',1767434400.0,20.0,2.0,NULL,NULL,'annex','2','attic','a4:2b:8c:10:22:00
a4:2b:8c:10:22:01
a4:2b:8c:10:22:02
a4:2b:8c:10:22:03',X'00000000000056C000000000008053C00000000000004DC000000000000043C0',NULL,NULL,1,NULL,NULL,NULL,879607628);
INSERT INTO "scans" VALUES(4,1,1799347730.4862757,X'B132C7ABF26655787810AECE92BCC5F8','d6f7f21811d804ecb27ca3d4',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'Labor','rtt1',X'00000000000049C0',NULL,NULL,4,NULL,X'000000000000E0BF',NULL,1085546493);
INSERT INTO "scans" VALUES(5,1,1799347730.535049,X'DA503E7B28C05B26DDA25CD44658290D','da503e7b28c05b26dda25cd4-1',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'shed','wap5
wap6',X'00000000000044C000000000000049C0',NULL,NULL,2,'3c2a6ee73f3c',NULL,NULL,1211690713);
INSERT INTO "scans" VALUES(7,1,1799347730.6400282,X'A304E302F08804378BAAFDF9D4E0C221','8071e24c337df0f04c412df0','no waypoints',NULL,1799000000.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'06:f8:c2:be:cf:93
06:f5:d3:ef:2d:05
06:36:ec:6d:2e:c7',X'0000000000003BC00000000000004DC000000000008050C0',NULL,NULL,5,NULL,NULL,X'0000000000408F4068EEDC245BD95240C3F5285C8FC2E53F',730390207);
INSERT INTO "scans" VALUES(8,1,1799347730.6400282,X'B0C286AEAB4CF3979F40970E21E8AC34','95b725991d956190f763ea22','no waypoints',NULL,1799000002.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'06:f8:c2:be:cf:93
06:f5:d3:ef:2d:05
06:36:ec:6d:2e:c7',X'0000000000003FC00000000000804EC000000000008050C0',NULL,NULL,5,NULL,NULL,X'0000000000408F40EC07114CAE885940C3F5285C8FC2E53F',1473641331);
INSERT INTO "scans" VALUES(9,1,1799347730.6400282,X'917AFDD482ED7FD380A632A327FB9F8B','a511194346bf8c99ba21ca7a','no waypoints',NULL,1799000004.0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'06:f5:d3:ef:2d:05
06:36:ec:6d:2e:c7',X'0000000000804CC000000000008050C0',NULL,NULL,5,NULL,NULL,X'0000000000709740A96178DFE9D55640C3F5285C8FC2E53F0000000000407F40BCE251C819395640C3F5285C8FC2E53F',701120310);
CREATE TABLE sighting_batches (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	site_id INTEGER NOT NULL, 
	received_at DOUBLE NOT NULL, 
	sightings BLOB NOT NULL, 
	CONSTRAINT fk_sighting_batches_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
CREATE TABLE "signal_counts" (
	site_id INTEGER NOT NULL, 
	day INTEGER NOT NULL, 
	building TEXT NOT NULL, 
	floor TEXT NOT NULL, 
	access_point TEXT NOT NULL, 
	heard DOUBLE NOT NULL, 
	expected DOUBLE NOT NULL, 
	missed DOUBLE NOT NULL, 
	instead_of TEXT NOT NULL, 
	CONSTRAINT pk_signal_counts PRIMARY KEY (site_id, day, building, floor, access_point, instead_of), 
	CONSTRAINT fk_signal_counts_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "signal_counts" VALUES(1,20825,'house','1','a4:2b:8c:10:22:01',0.0,7.0,0.0,'');
INSERT INTO "signal_counts" VALUES(1,20825,'house','1','a4:2b:8c:10:22:00',0.0,3.0,0.0,'');
INSERT INTO "signal_counts" VALUES(1,20825,'house','1','',7.0,0.0,0.0,'');
INSERT INTO "signal_counts" VALUES(1,20825,'house','1','a4:2b:8c:10:22:02',0.0,7.0,0.0,'');
CREATE TABLE sites (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	slug TEXT NOT NULL, 
	name TEXT NOT NULL, 
	latitude DOUBLE, 
	longitude DOUBLE, 
	rotation_deg DOUBLE, 
	revision BIGINT NOT NULL, 
	rewritten_at_revision BIGINT NOT NULL, 
	scan_count BIGINT NOT NULL, 
	track_secret BLOB NOT NULL, away_after_s DOUBLE, history_days DOUBLE DEFAULT '0' NOT NULL, home_assistant_discovery BOOLEAN DEFAULT 1 NOT NULL, 
	CONSTRAINT uq_sites_slug UNIQUE (slug)
);
INSERT INTO "sites" VALUES(1,'clinic','Clinic',52.5,13.4,0.0,9,4,8,X'F5CC03A9E5B4EDAE5BC257E09990C4777AECC4B065958E3800B43399E86A0550',NULL,3660.0,1);
CREATE TABLE visits (
	site_id INTEGER NOT NULL, 
	id BIGINT NOT NULL, 
	device_key TEXT NOT NULL, 
	name_key TEXT NOT NULL, 
	device TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	floor TEXT, 
	building TEXT, 
	entered_at DOUBLE NOT NULL, 
	left_at DOUBLE, last_seen_at DOUBLE, 
	CONSTRAINT pk_visits PRIMARY KEY (site_id, id), 
	CONSTRAINT fk_visits_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "visits" VALUES(1,1799347731119482,'cart','clinic','cart','site','clinic',NULL,NULL,1799347720.8860409,NULL,NULL);
INSERT INTO "visits" VALUES(1,1799347731119483,'cart','1','cart','floor','1','1','house',1799347720.8860409,NULL,NULL);
INSERT INTO "visits" VALUES(1,1799347731119484,'cart','kitchen','cart','room','kitchen','1','house',1799347720.8860409,1799347723.8860409,1799347722.8860409);
INSERT INTO "visits" VALUES(1,1799347731119485,'cart','küche','cart','zone','Küche','1',NULL,1799347720.8860409,1799347724.8860409,1799347723.8860409);
INSERT INTO "visits" VALUES(1,1799347731174648,'cart','study','cart','room','study','1','house',1799347723.8860409,NULL,NULL);
CREATE TABLE waiting_reports (
	site_id INTEGER NOT NULL, 
	reports BLOB NOT NULL, 
	CONSTRAINT pk_waiting_reports PRIMARY KEY (site_id), 
	CONSTRAINT fk_waiting_reports_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
CREATE TABLE webhooks (
	id TEXT NOT NULL, 
	site_id INTEGER NOT NULL, 
	url TEXT NOT NULL, 
	secret TEXT NOT NULL, 
	device TEXT, 
	kind TEXT, 
	name TEXT, 
	created_at DOUBLE NOT NULL, 
	batch_id TEXT, 
	batch_last_event_id BIGINT, 
	last_delivery_at DOUBLE, 
	failures INTEGER NOT NULL, 
	last_failure_at DOUBLE, 
	last_failure_cause TEXT, 
	CONSTRAINT pk_webhooks PRIMARY KEY (id), 
	CONSTRAINT fk_webhooks_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "webhooks" VALUES('c2fd495f7fcc9e6c',1,'http://127.0.0.1:9/hook','whsec_4CwHOkYE48ZxDLH/BuVXQWDC0DgnQJ3BTiTeNlV0/lg=','never-reports',NULL,NULL,1799347730.7935829,NULL,NULL,NULL,0,NULL,NULL);
CREATE TABLE zones (
	site_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	building TEXT, 
	floor TEXT, 
	shape BLOB NOT NULL, 
	in_degrees BOOLEAN NOT NULL, 
	extras TEXT NOT NULL, 
	CONSTRAINT pk_zones PRIMARY KEY (site_id, number), 
	CONSTRAINT fk_zones_site_id FOREIGN KEY(site_id) REFERENCES sites (id) ON DELETE CASCADE
);
INSERT INTO "zones" VALUES(1,0,'Küche',NULL,'1',X'0103000000010000000500000000000000000000C00000000000000000000000000000004000000000000000000000000000000040000000000000104000000000000000C0000000000000104000000000000000C00000000000000000',0,'{"properties":{"color":"red"}}');
CREATE INDEX ix_plans_site_id ON plans (site_id);
CREATE INDEX ix_scans_site_id_row ON scans (site_id, "row");
CREATE INDEX ix_devices_site_id_sequence ON devices (site_id, sequence);
CREATE INDEX ix_events_site_id_device_key_id ON events (site_id, device_key, id);
CREATE INDEX ix_visits_site_id_left_at ON visits (site_id, left_at);
CREATE INDEX ix_webhooks_site_id ON webhooks (site_id);
CREATE INDEX ix_history_site_id_measured_at ON history (site_id, measured_at);
CREATE INDEX ix_visits_site_id_device_key_entered_at ON visits (site_id, device_key, entered_at);
CREATE INDEX ix_visits_site_id_entered_at ON visits (site_id, entered_at);
CREATE INDEX ix_devices_site_id_key_id ON devices (site_id, key_id);
CREATE INDEX ix_device_attributes_site_id_name_key_value_key ON device_attributes (site_id, name_key, value_key);
CREATE INDEX ix_audit_log_at ON audit_log (at);
CREATE INDEX ix_audit_log_key_id_at ON audit_log (key_id, at);
CREATE INDEX ix_audit_log_site_id ON audit_log (site, id);
CREATE INDEX ix_scans_readings_checksum ON scans (readings_checksum, site_id) WHERE readings_checksum IS NOT NULL;
CREATE INDEX ix_scans_import_id ON scans (import_id, site_id) WHERE import_id IS NOT NULL;
CREATE INDEX ix_scans_survey ON scans (survey, site_id) WHERE survey IS NOT NULL;
CREATE INDEX ix_scans_device ON scans (device, site_id) WHERE device IS NOT NULL;
CREATE INDEX ix_scans_building ON scans (building, site_id) WHERE building IS NOT NULL;
CREATE INDEX ix_scans_floor ON scans (floor, site_id, building) WHERE floor IS NOT NULL;
CREATE INDEX ix_scans_room ON scans (room, site_id, floor, building) WHERE room IS NOT NULL;
CREATE INDEX ix_scans_x ON scans (x, site_id, y) WHERE x IS NOT NULL;
CREATE INDEX ix_scans_latitude ON scans (latitude, site_id, longitude) WHERE latitude IS NOT NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('sites',1);
INSERT INTO "sqlite_sequence" VALUES('audit_log',20);
INSERT INTO "sqlite_sequence" VALUES('scans',9);
INSERT INTO "sqlite_sequence" VALUES('plans',1);
INSERT INTO "sqlite_sequence" VALUES('sighting_batches',1);
COMMIT;
