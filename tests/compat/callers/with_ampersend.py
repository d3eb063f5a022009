"""Buys one task with ampersend's A2A client and a plain wallet, whose key is in WALLET_KEY.

Usage: with_ampersend.py ORIGIN TEXT blocking|streaming. Prints the task as JSON.
"""

import asyncio
import os
import sys
import typing

import typing_extensions

# The package needs Python 3.12 for this one decorator.
typing.override = typing_extensions.override


async def main(origin, text, mode):
    import httpx
    from a2a.client import A2ACardResolver, ClientConfig, create_text_message_object
    from ampersend_sdk.a2a.client import X402ClientFactory
    from ampersend_sdk.x402.treasurers import NaiveTreasurer
    from ampersend_sdk.x402.wallets.account import AccountWallet
    from eth_account import Account

    treasurer = NaiveTreasurer(AccountWallet(Account.from_key(os.environ["WALLET_KEY"])))
    async with httpx.AsyncClient(timeout=30, trust_env=False) as http:
        card = await A2ACardResolver(http, origin).get_agent_card()
        config = ClientConfig(httpx_client=http, streaming=mode == "streaming")
        client = X402ClientFactory(treasurer=treasurer, config=config).create(card)
        tasks = [task async for task, _ in client.send_message(create_text_message_object(content=text))]
    print(tasks[-1].model_dump_json(by_alias=True))


asyncio.run(main(*sys.argv[1:]))
