-- +goose Up

-- A pool's machine says what kind it is. Until now, a pod was known by having no zone.
UPDATE nodes SET record = record || jsonb_build_object('kind', CASE WHEN record ? 'zone' THEN 'vm' ELSE 'pod' END) WHERE record ? 'job';
