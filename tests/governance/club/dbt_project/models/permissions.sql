select member_id as member, 'news' as purpose, newsletter as granted
from {{ source('desk', 'members') }}
