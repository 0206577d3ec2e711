select member_id as member, 'news' as purpose, newsletter as granted, md5(email) as email_hash
from {{ source('desk', 'members') }}
