"""Asks `nomadscope mcp` through the official SDK: mcp_client.py BINARY CALLS, where CALLS is [[tool, arguments], ...]."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def main(binary: str, calls: str) -> None:
    async with Client(StdioServerParameters(command=binary, args=["mcp"], env=dict(os.environ))) as client:
        tools = (await client.list_tools()).tools
        results = [await client.call_tool(name, arguments) for name, arguments in json.loads(calls)]
    read_only = {tool.name: bool(tool.annotations and tool.annotations.read_only_hint) for tool in tools}
    answers = [{"failed": result.is_error, **result.structured_content} for result in results]
    print(json.dumps({"read_only": read_only, "answers": answers}))


asyncio.run(main(*sys.argv[1:]))
