"""An OpenID Connect provider on loopback: discovery, the code flow with PKCE, signed ID tokens, and user info."""

import base64
import hashlib
import secrets
import threading
import time
from contextlib import contextmanager
from urllib.parse import urlencode

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from joserfc import jwt
from joserfc.jwk import ECKey

from tidegate.listening import LOOPBACK, listen, url_of

CLIENT_ID, CLIENT_SECRET = "tidegate", "shh"


def _app(issuer, groups_by_user, spoil):
    app, key, codes, tokens = FastAPI(), ECKey.generate_key(auto_kid=True), {}, {}

    @app.get("/.well-known/openid-configuration")
    def discovery():
        places = {f"{name}_endpoint": f"{issuer}/{name}" for name in ("authorization", "token", "userinfo")}
        return {
            "issuer": issuer,
            "jwks_uri": f"{issuer}/keys",
            "id_token_signing_alg_values_supported": ["ES256"],
        } | places

    @app.get("/keys")
    def keys():
        return {"keys": [key.as_dict(private=False)]}

    @app.get("/authorization")
    def choose_user():
        buttons = "".join(f'<button name="sub" value="{name}">{name}</button>' for name in groups_by_user)
        return HTMLResponse(f'<form method="post">{buttons}</form>')

    @app.post("/authorization")
    async def authorize(request: Request):
        asked, code = request.query_params, secrets.token_hex()
        assert (asked["response_type"], asked["client_id"], asked["code_challenge_method"]) == (
            "code",
            CLIENT_ID,
            "S256",
        )
        codes[code] = {**asked, "sub": (await request.form())["sub"]}
        return RedirectResponse(f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}", 303)

    @app.post("/token")
    async def issue(request: Request):
        form, client = await request.form(), base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
        asked, now = codes.pop(form["code"]), int(time.time())
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
        sent = (request.headers["Authorization"], form["redirect_uri"], challenge.decode())
        if sent != (f"Basic {client}", asked["redirect_uri"], asked["code_challenge"]):
            raise HTTPException(400)
        user, access_token = asked["sub"], secrets.token_hex()
        tokens[f"Bearer {access_token}"] = user
        claims = {"iss": issuer, "aud": CLIENT_ID, "sub": user, "email": f"{user}@example.com", "nonce": asked["nonce"]}
        claims |= {"iat": now, "exp": now + 300, **spoil}
        id_token = jwt.encode({"alg": "ES256", "kid": key.kid}, claims, claims.pop("key", key))
        return {"access_token": access_token, "token_type": "Bearer", "id_token": id_token}

    @app.get("/userinfo")
    def user_info(request: Request):
        user = tokens[request.headers["Authorization"]]
        return {"sub": user, "groups": groups_by_user[user]}

    return app


@contextmanager
def provider(spoil=None, **groups_by_user):
    """Yield its issuer. Whatever is in `spoil` at the time replaces an ID token's claims, or its signing `key`."""
    with listen(LOOPBACK, 0) as listener:
        issuer = url_of(LOOPBACK, listener)
        app = _app(issuer, groups_by_user, {} if spoil is None else spoil)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield issuer
        finally:
            server.should_exit = True
            thread.join()
