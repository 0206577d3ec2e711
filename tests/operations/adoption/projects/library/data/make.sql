attach 'data/library.duckdb';
attach 'data/council.duckdb';
create schema library."Front Desk";

create table library."Front Desk"."Book List" as
select
    md5(n::varchar)::uuid as "BookID",
    'Volume ' || n as "Full Title",
    ['fiction', 'shelf ' || n % 3] as tags,
    {'pages': 100 + n, 'price': (n * 1.25)::decimal(8, 2), 'bought': date '2020-01-01' + n::int} as details,
    map {'en': n} as copies,
    (10::hugeint ** 0)::hugeint * 100000000000000000000000 + n as barcode,
    (n % 5)::utinyint as floor,
    (n / 10)::float as weight,
    to_microseconds(n * 1001) + interval 21 days as loan_period,
    from_hex('ff00') || n::varchar::blob as cover,
    (['good', 'worn'][n % 2 + 1])::enum('worn', 'good') as condition,
    (timestamp '2026-01-01' + to_seconds(n))::timestamp_ns as catalogued_at,
    case when n % 4 = 0 then '' when n % 4 = 1 then 'no' end as "select"
from range(1, 31) as t (n);

create table library."Front Desk".loans as
select n as loan_id, md5((n % 30 + 1)::varchar)::uuid as book_id, n % 4 + 1 as branch_id,
    date '2026-03-01' + (n // 10)::int as lent_on, ['out', 'back'][n % 2 + 1] as state, 3 + n % 20 as days,
    timestamp '2026-03-10' as changed_at
from range(60) as t (n);

create table council.main.branches as
from (values (1, 'Central', 10), (2, 'Harbour', null), (3, 'Mobile', 1), (4, 'School', 2)) as t (id, branch, desks);
