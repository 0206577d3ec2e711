select repair_id, car_id, {{ function('with_tax') }}(net) as gross from {{ ref('raw_repairs') }}
