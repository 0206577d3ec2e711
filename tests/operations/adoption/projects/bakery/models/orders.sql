{{ config(alias='fct_orders') }}
select order_id, cafe_id, ordered_on, status, amount from {{ ref('stg_orders') }}
