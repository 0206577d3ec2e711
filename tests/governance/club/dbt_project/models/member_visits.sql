select visit, day, member_id as member, email, town, paid
from {{ source('desk', 'visits') }}
inner join {{ source('desk', 'members') }} on guest = member_id
