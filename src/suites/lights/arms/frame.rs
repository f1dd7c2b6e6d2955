//! One frame's plan under construction, with the parts that arms share.

use crate::plan::{Contents, Draft, Init, Pass, PassBuilder, PlanContext, ResourceId, ResourceShape};
use crate::suites::lights::Visible;
use crate::suites::lights::constants::BINS;
use crate::suites::lights::grid::Grid;
use crate::suites::lights::layout::{self, GridUniform, LightRecord, MASK_WORDS, ORDER_HEADER};
use crate::suites::lights::scene::{LightKind, Scene};
use crate::{Error, Result};

/// The first guess at Format A's list. The harness plans again if a run needs more.
const ENTRIES_PER_CELL: u32 = 4;

pub struct FramePlanner<'a> {
    pub plan: Draft,
    pub grid: &'a Grid,
    pub planning: &'a PlanContext,
    /// The form in which the visible set arrives.
    pub visible: Visible,
    /// The world-space tables.
    pub points: ResourceId,
    pub spots: ResourceId,
    scene: &'a Scene,
    seed: u64,
    output: Option<OutputBuffers>,
}

/// Format A.
#[derive(Clone, Copy)]
pub struct ListBuffers {
    pub cells: ResourceId,
    /// Its first word is the allocator, which the arm must clear.
    pub list: ResourceId,
}

/// Format B.
#[derive(Clone, Copy)]
pub struct TileBuffers {
    pub order: ResourceId,
    pub bins: ResourceId,
    pub tiles: ResourceId,
}

impl ListBuffers {
    pub fn named(self) -> Vec<(&'static str, ResourceId)> {
        vec![("cells", self.cells), ("list", self.list)]
    }
}

impl TileBuffers {
    pub fn named(self) -> Vec<(&'static str, ResourceId)> {
        vec![("order", self.order), ("bins", self.bins), ("tiles", self.tiles)]
    }
}

/// What the prepass leaves; `sorted.glsl` declares it.
#[derive(Clone, Copy)]
pub struct PrepassOutputs {
    pub sorted: ResourceId,
    pub lights: ResourceId,
}

#[derive(Clone, Copy)]
enum OutputBuffers {
    Lists(ListBuffers),
    Tiles(TileBuffers),
}

impl<'a> FramePlanner<'a> {
    pub fn new(
        grid: &'a Grid,
        scene: &'a Scene,
        visible: Visible,
        seed: u64,
        planning: &'a PlanContext,
    ) -> Self {
        let mut plan = Draft::default();
        let (points, spots) = layout::tables(scene);
        let points = plan.input("points", &points);
        let spots = plan.input("spots", &spots);
        Self { plan, grid, planning, visible, points, spots, scene, seed, output: None }
    }

    /// The lights in the tables. How many of them are visible is known only on the GPU.
    pub fn light_count(&self) -> u32 {
        self.scene.lights().len() as u32
    }

    /// The same, but at least 1, to size buffers and dispatches.
    pub fn light_slots(&self) -> u32 {
        self.light_count().max(1)
    }

    /// The points, the spots and the decals in the tables.
    pub fn counts(&self) -> [u32; 3] {
        LightKind::ALL.map(|kind| self.scene.slots(kind).len() as u32)
    }

    /// As in the block `grid`.
    pub fn mask_words(&self) -> u32 {
        layout::mask_words(self.scene)
    }

    pub fn has_decals(&self) -> bool {
        !self.scene.decals().is_empty()
    }

    /// Adds their table.
    pub fn decals(&mut self) -> ResourceId {
        self.plan.input("decals", &layout::decal_table(self.scene))
    }

    pub fn grid_block(&mut self) -> ResourceId {
        self.plan.uniform("grid", &GridUniform::new(self.grid, self.scene))
    }

    /// Skips an arm that is right only when no light is visible.
    pub fn require_darkness(&self) -> Result<()> {
        match self.scene.visible().next() {
            None => Ok(()),
            Some(_) => Err(Error::Unsupported("this ablation is right only at zero lights".into())),
        }
    }

    /// Starts a dispatch with `grid` bound.
    pub fn pass(&mut self, kernel: &str) -> PassBuilder<'_> {
        let grid = self.grid_block();
        self.plan.pass(kernel).read("grid", grid)
    }

    /// Starts a dispatch with `grid`, `points` and `spots` bound.
    pub fn pass_with_tables(&mut self, kernel: &str) -> PassBuilder<'_> {
        let points = self.points;
        let spots = self.spots;
        self.pass(kernel).read("points", points).read("spots", spots)
    }

    /// Starts a dispatch with `grid`, `sorted` and `lights` bound.
    pub fn pass_after(&mut self, prepared: PrepassOutputs, kernel: &str) -> PassBuilder<'_> {
        self.pass(kernel)
            .read("sorted", prepared.sorted)
            .read("lights", prepared.lights)
    }

    /// The visible set as a count and then shuffled entries.
    pub fn visible_list(&mut self) -> ResourceId {
        self.plan.input("visible", &layout::visible_list(self.scene, self.seed))
    }

    /// The visible set as [`MASK_WORDS`] words with a bit for each slot. From a list, that takes a
    /// dispatch, and a later one must clear the words again for the next frame.
    pub fn visible_mask(&mut self) -> ResourceId {
        if self.visible == Visible::Bits {
            return self.plan.input("visible", &layout::visible_bits(self.scene));
        }
        let list = self.visible_list();
        let slots = self.counts().iter().sum::<u32>().max(1);
        let marks = self.plan.zeroed::<u32>("marks", MASK_WORDS as u64);
        self.pass("lights/prepass_mark")
            .read("visible", list)
            .write("marks", marks)
            .threads([slots, 1, 1]);
        marks
    }

    /// A mask that was marked from a list has to be empty again for the next frame. The clear follows the last
    /// dispatch that uses it. Nothing waits for the clear, so it runs beside the one after it.
    pub fn clear_marks(&mut self, marks: ResourceId) {
        if self.visible == Visible::Bits {
            return;
        }
        let uses = |pass: &Pass| pass.bindings.iter().any(|binding| binding.view.resource == marks);
        let after = self.plan.timed.iter().rposition(uses).map_or(0, |last| last + 1);
        self.plan
            .pass("lights/depth_clear")
            .write("tiles", marks)
            .folded(MASK_WORDS as u64);
        self.plan.timed[after..].rotate_right(1);
    }

    /// Sorts the visible lights by type and id, gives each a record and a box, and zeroes the first
    /// word of `counter`.
    pub fn prepass(&mut self, counter: ResourceId) -> PrepassOutputs {
        let mask = self.visible_mask();
        let slots = self.light_slots();
        let sorted = self.plan.scratch::<[u32; 2]>("sorted", 1 + u64::from(slots));
        let lights = self.plan.scratch::<LightRecord>("lights", slots.into());
        let last = match self.visible {
            Visible::Bits => self.pass_with_tables("lights/prepass_bits").read("visible", mask),
            Visible::List => {
                let places = self.plan.scratch::<[u32; 2]>("places", MASK_WORDS as u64);
                self.plan
                    .pass("lights/prepass_compact")
                    .write("marks", mask)
                    .write("places", places)
                    .groups([1; 3]);
                self.pass_with_tables("lights/prepass_lights").read("places", places)
            }
        };
        last.write("sorted", sorted)
            .write("lights", lights)
            .write("counter", counter)
            .threads([slots, 1, 1]);
        PrepassOutputs { sorted, lights }
    }

    /// A buffer of `header` words and then elements of `words` each. The arm counts the elements
    /// that it needs in the first word, and the harness grows the buffer to fit.
    pub fn growing(&mut self, name: &str, header: u64, words: u64) -> ResourceId {
        let room = self
            .planning
            .capacity(name, self.grid.cell_count() as u32 * ENTRIES_PER_CELL)
            .max(1);
        let buffer = self.plan.scratch::<u32>(name, header + u64::from(room) * words);
        self.plan.capacity(name, room, buffer, 0);
        buffer
    }

    /// The arm's output, in Format A.
    pub fn lists(&mut self) -> ListBuffers {
        let cells = self.plan.output::<[u32; 2]>("cells", self.grid.cell_count() as u64);
        let list = self.growing("list", 1, 1);
        let lists = ListBuffers { cells, list: self.plan.read_back(list) };
        self.output = Some(OutputBuffers::Lists(lists));
        lists
    }

    /// The arm's output, in Format B.
    pub fn tiles(&mut self) -> TileBuffers {
        let slots = u64::from(self.light_slots());
        let tiles = TileBuffers {
            order: self.plan.output::<u32>("order", ORDER_HEADER as u64 + slots),
            bins: self.plan.output::<[u32; 2]>("bins", BINS as u64),
            tiles: self
                .plan
                .output::<u32>("tiles", self.grid.tile_count() as u64 * slots.div_ceil(32)),
        };
        self.output = Some(OutputBuffers::Tiles(tiles));
        tiles
    }

    /// Ends the build, and shades every pixel from its output. `budget` limits Format B's loop.
    pub fn shade(&mut self, depths: Contents, budget: u32) {
        let build = self.plan.timed.len();
        let pixels = self.grid.resolution.pixels();
        let depths =
            self.plan
                .add("depths", ResourceShape::Buffer { bytes: depths.len() as u64 }, Init::Data(depths));
        let image = self.plan.output::<[u16; 4]>("image", pixels.element_product().into());
        let pass = match self.output.expect("every arm asks for its output") {
            OutputBuffers::Lists(ListBuffers { cells, list }) => self
                .pass_with_tables("lights/shade_lists")
                .read("cells", cells)
                .read("list", list),
            OutputBuffers::Tiles(TileBuffers { order, bins, tiles }) => (self
                .pass_with_tables("lights/shade_tiles"))
            .uniform("budget", &budget)
            .read("order", order)
            .read("bins", bins)
            .read("tiles", tiles),
        };
        pass.read("depths", depths)
            .write("image", image)
            .threads(pixels.extend(1).into());
        for (index, dispatch) in self.plan.timed.iter_mut().enumerate() {
            dispatch.phase = Some(if index < build { "build" } else { "shade" }.into());
        }
    }
}
