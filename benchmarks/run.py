"""Runs the benchmarks that docs/performance.md reports: `make bench ARGS="NAME ..."`."""

import argparse
import json
import os
import tempfile
from functools import partial
from pathlib import Path

import alt_speed
import alt_text
import archive
import captions
import commands
import entities
import faces
import images
import linking
import picks
import reading
import real_posts
import scale
import standfirsts
import summaries
import training
from peak import peaks

RACES = {
    "summaries": summaries.against_ctranslate2,
    "one-summary": summaries.one_article,
    "vision": images.siglip,
    "ocr": reading.speed,
    "alt-speed": alt_speed.race,
    "archive": archive.race,
    "batches": training.batches,
}
OTHERS = {
    "standfirsts": standfirsts.quality,
    "summary-peer-search": summaries.peer_search,
    "summary-quality": summaries.quality,
    "writers-quality": summaries.writers_quality,
    "guided-quality": summaries.guided_quality,
    "training-step": training.step,
    "training-curve": training.curve,
    "vision-quality": images.siglip_quality,
    "blip2": images.blip2,
    "rapidocr-quality": reading.rapidocr_quality,
    "easyocr-quality": reading.easyocr_quality,
    "alt-flickr": alt_text.flickr,
    "alt-precision": alt_text.precision,
    "alt-precision-again": partial(alt_text.precision, split="train"),
    "alt-wikipedia": alt_text.wikipedia,
    "alt-names": alt_text.names,
    "alt-signs": alt_text.signs,
    "alt-sites": alt_text.sites,
    "alt-tuning": alt_text.tuning,
    "alt-memory": alt_text.memory,
    "naming": captions.naming,
    "flickr-captions": captions.flickr,
    "special-tokens": captions.special_tokens,
    "blog-tuning": real_posts.tuning,
    "real-ablations": real_posts.ablations,
    "site-picks": picks.sites,
    "fit-picker": partial(picks.sites, ship=True),
    "story-picks": picks.stories,
    "join": picks.join,
    "transe": entities.transe,
    "transe-race": entities.race_to_mrr,
    "link-quality": linking.quality,
    "link-speed": entities.link_speed,
    "graph-memory": entities.largest_trained_graph,
    "face-banners": faces.banners,
    "large-graph": entities.large_graph,
    "wordpress": scale.wordpress,
    "parquet-images": scale.parquet_images,
    "commands": commands.on_sites,
    "archive-scale": archive.scale,
    "archive-kills": archive.kills,
    "ingest": scale.ingest,
    "training-memory": scale.training_memory,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help=f"default: {', '.join(RACES)}; also {', '.join(OTHERS)}"
    )
    parser.add_argument("--rounds", type=int, default=3, help="of each race; default 3")
    args = parser.parse_args()
    benchmarks = {name: partial(race, rounds=args.rounds) for name, race in RACES.items()} | OTHERS
    if unknown := set(args.names) - benchmarks.keys():
        parser.error(f"no benchmark {min(unknown)}")
    if not (data := os.environ.get("STANDFIRST_TEST_DATA")):
        parser.error("set STANDFIRST_TEST_DATA to the folder of test data")
    print(json.dumps({"peak": peaks()}), flush=True)
    for name in args.names or RACES:
        with tempfile.TemporaryDirectory() as scratch:
            figures = benchmarks[name](Path(data).resolve(), Path(scratch))
        print(json.dumps({name: figures}), flush=True)


if __name__ == "__main__":
    main()
