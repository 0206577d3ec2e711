{{ config(enabled=false) }}
select * from a_table_that_is_gone
